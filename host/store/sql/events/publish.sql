WITH committed AS (
    DELETE FROM turnwise.unpublished_events
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM turnwise.unpublished_events ORDER BY id LIMIT @limit))
    RETURNING *
)
INSERT INTO turnwise.events (at, task_id, execution_id, kind, queue, reason)
SELECT at, task_id, execution_id, kind, queue, reason FROM committed ORDER BY id
