-- A schedule whose times stay the same keeps its place, so that setting it again loses no tick.
INSERT INTO turnwise.schedules AS stored (name, cron, time_zone, missed, task, next_at, due_at)
SELECT *, next_at
FROM unnest(@names::text[], @crons::text[], @time_zones::text[], @missed::text[], @tasks::text[], @next_ats::timestamptz[])
    AS given (name, cron, time_zone, missed, task, next_at)
-- Refuses now what each tick would: the limits in the database may be lower than this host's.
WHERE (turnwise.read_task(task::json)).type IS NOT NULL
ON CONFLICT (name) DO UPDATE
SET cron = excluded.cron, time_zone = excluded.time_zone, missed = excluded.missed, task = excluded.task, error = NULL,
    (next_at, due_at) = (
        SELECT next_at, next_at FROM (SELECT CASE
            WHEN (stored.cron, stored.time_zone) = (excluded.cron, excluded.time_zone) THEN stored.next_at ELSE excluded.next_at
        END) AS chosen (next_at)
    )
