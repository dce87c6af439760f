-- Frees the slots of cancelled tasks whose workers have now heard, and of a page whose leases have run out.
WITH freed AS (
    DELETE FROM turnwise.cancelled_leases WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM turnwise.cancelled_leases
        WHERE task_id = ANY (@ids::bigint[]) AND (task_id, execution_id) IN (SELECT * FROM unnest(@ids, @execution_ids::uuid[])) IS TRUE
        FOR UPDATE SKIP LOCKED
    ) || ARRAY(
        SELECT ctid FROM turnwise.cancelled_leases WHERE expires_at <= turnwise.now()
        ORDER BY expires_at LIMIT @expired FOR UPDATE SKIP LOCKED
    ))
    RETURNING task_id, queue, class_key, priority, type, flow, ordered
), reported AS (
    INSERT INTO turnwise.reports (at, queue, class_key, priority, type, flow, running_change, executions, failures, run_us)
    SELECT turnwise.now(), queue, class_key, priority, type, flow, -count(*), 0, 0, 0 FROM freed GROUP BY queue, class_key, priority, type, flow
), marked AS (
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, ordered, available_at, task_id, announce)
    SELECT queue, priority, class_key, '', '{}', flow, true, turnwise.now(), task_id, (SELECT notify FROM turnwise.deployment WHERE singleton)
    FROM freed WHERE ordered
)
SELECT count(*) AS freed, turnwise.announce_free_slots(array_agg(DISTINCT queue)) FROM freed
