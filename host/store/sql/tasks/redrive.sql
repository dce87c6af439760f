WITH redriven AS (
    UPDATE turnwise.tasks
    SET state = 'ready', available_at = turnwise.now(), attempts = 0, first_failed_at = NULL, reason = NULL,
        deadline = CASE WHEN deadline > turnwise.now() THEN deadline END
    WHERE id = ANY (@ids::bigint[]) AND (unique_key IS NULL OR id IN (SELECT * FROM turnwise.retake_unique_keys(@ids)))
    RETURNING id, queue, priority, class_key, type, requires, flow, batch, available_at, execution_id
), marked AS (
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, available_at, task_id, announce)
    SELECT queue, priority, class_key, type, requires, flow, min(available_at), min(id),
           (SELECT notify FROM turnwise.deployment WHERE singleton)
    FROM redriven GROUP BY queue, priority, class_key, type, requires, flow
), counted AS (
    INSERT INTO turnwise.batch_notes (batch, parked) SELECT batch, -count(*) FROM redriven WHERE batch IS NOT NULL GROUP BY batch
), logged AS (
    INSERT INTO turnwise.unpublished_events (at, task_id, execution_id, kind, queue)
    SELECT turnwise.now(), id, execution_id, 'redriven', queue FROM redriven
)
SELECT ARRAY(SELECT id FROM redriven) AS ids
