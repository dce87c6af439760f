-- Enqueues some ticks of a schedule that the caller holds locked, and moves it on to `next_tick`, both
-- or neither. Returns how many it enqueued.
--
-- One schedule must not hold up the others. So this waits only briefly, for a unique key that another
-- transaction holds, and a failure only puts this schedule off.
CREATE OR REPLACE FUNCTION turnwise.advance_schedule(schedule_name text, ticks timestamptz[], next_tick timestamptz) RETURNS integer
LANGUAGE plpgsql
SET lock_timeout = '100ms'
SET standard_conforming_strings = on
AS $$
DECLARE
    valid turnwise.new_task;
    tick timestamptz;
    task_id bigint;
BEGIN
    valid := turnwise.read_task((SELECT task::json FROM turnwise.schedules WHERE name = schedule_name));
    FOREACH tick IN ARRAY ticks LOOP
        task_id := turnwise.add_from_template(valid, 'schedule', (
            SELECT to_json(facts) FROM (SELECT schedule_name AS name, to_char(tick AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS tick) AS facts
        ));
    END LOOP;
    -- One that is still behind goes to the back of the line.
    UPDATE turnwise.schedules
    SET next_at = next_tick, due_at = greatest(next_tick, turnwise.now()), error = NULL,
        last_at = coalesce(tick, last_at), last_task_id = coalesce(task_id, last_task_id)
    WHERE name = schedule_name;
    RETURN cardinality(ticks);
EXCEPTION WHEN OTHERS THEN
    PERFORM turnwise.put_off_schedule(schedule_name, SQLERRM);
    RETURN 0;
END
$$;

CREATE OR REPLACE FUNCTION turnwise.put_off_schedule(schedule_name text, problem text) RETURNS void
LANGUAGE sql AS $$
    UPDATE turnwise.schedules SET due_at = turnwise.now() + interval '5 seconds', error = problem WHERE name = schedule_name
$$;
