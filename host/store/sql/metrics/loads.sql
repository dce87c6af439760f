-- Unpinned: it counts every ready and leased task, for each queue and for the classes that lead a ranking.
-- A queue's own row has no key.
WITH live AS (
    SELECT queue, priority, class_key, type, flow, in_line,
           count(*) FILTER (WHERE state = 'ready') AS ready, count(*) FILTER (WHERE state = 'leased') AS running,
           min(available_at) FILTER (WHERE state = 'ready') AS oldest
    FROM turnwise.tasks WHERE state = 'leased' OR state = 'ready' AND available_at <= @now::timestamptz
    GROUP BY queue, priority, class_key, type, flow, in_line
), closed AS MATERIALIZED (
    SELECT queue, turnwise.closed_types(q, @now) AS types, EXISTS (
        SELECT FROM turnwise.rulings
        WHERE queue = q.queue AND kind = 'queue' AND governor = ANY (q.governors) AND lapses_at > @now AND (
            starts_left = 0 OR (meter ->> 'opens_at')::timestamptz > @now
            OR max_running <= (SELECT sum(value::bigint) FROM jsonb_each(q.running_by_type))
        )
    ) AS wholly
    FROM turnwise.queues AS q WHERE governors <> '{}'
), judged AS (
    SELECT queue, priority, class_key, ready, running, oldest, 0 AS failures,
           (NOT in_line OR paused.queue IS NOT NULL OR wholly OR type = ANY (types) OR held_key OR held_flow) IS TRUE AS is_held
    FROM live
    LEFT JOIN turnwise.paused_queues AS paused USING (queue)
    LEFT JOIN closed USING (queue)
    LEFT JOIN (SELECT queue, priority, class_key, true AS held_key FROM turnwise.classes WHERE held_until > @now) AS keys
        USING (queue, priority, class_key)
    LEFT JOIN (SELECT DISTINCT queue, class_key, flow, true AS held_flow FROM turnwise.lanes WHERE rank = '\xff') AS flows
        USING (queue, class_key, flow)
    UNION ALL
    SELECT queue, priority, class_key, 0, 0, NULL, failures, false FROM turnwise.activity
    WHERE failures > 0 AND minute >= date_trunc('minute', @now - interval '5 minutes')
    UNION ALL
    SELECT queue, priority, class_key, 0, 0, NULL, failures, false FROM turnwise.reports
    WHERE failures > 0 AND at >= date_trunc('minute', @now - interval '5 minutes')
), counted AS MATERIALIZED (
    SELECT queue, priority, class_key, sum(ready)::bigint AS ready, sum(running)::bigint AS running, sum(failures)::bigint AS failures,
           coalesce(sum(ready) FILTER (WHERE is_held), 0)::bigint AS held,
           coalesce(date_part('epoch', @now - min(oldest)), 0) AS wait_s,
           coalesce(date_part('epoch', @now - min(oldest) FILTER (WHERE NOT is_held)), 0) AS late_s
    FROM judged GROUP BY queue, priority, class_key
), leaders AS (
    (SELECT * FROM counted ORDER BY ready + running DESC, queue, priority, class_key LIMIT @busiest)
    UNION (SELECT * FROM counted WHERE wait_s > 0 ORDER BY wait_s DESC, queue, priority, class_key LIMIT @leaders)
    UNION (SELECT * FROM counted WHERE late_s > 0 ORDER BY late_s DESC, queue, priority, class_key LIMIT @leaders)
    UNION (SELECT * FROM counted WHERE running > 0 ORDER BY running DESC, queue, priority, class_key LIMIT @leaders)
    UNION (SELECT * FROM counted WHERE failures > 0 ORDER BY failures DESC, queue, priority, class_key LIMIT @leaders)
)
SELECT turnwise.legible(queue) AS queue, priority, class_key, ready, running, failures, held, wait_s, late_s FROM leaders
UNION ALL
SELECT turnwise.legible(queue), NULL, NULL, sum(ready)::bigint, sum(running)::bigint, sum(failures)::bigint, sum(held)::bigint, max(wait_s), max(late_s)
FROM counted GROUP BY counted.queue
