WITH purged AS (
    DELETE FROM turnwise.finished WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM turnwise.finished WHERE finished_at <= turnwise.now() - @retention::interval
        ORDER BY finished_at LIMIT @limit FOR UPDATE SKIP LOCKED
    ))
    RETURNING id, last_logged
), forgotten AS (
    DELETE FROM turnwise.attempts WHERE task_id = ANY (ARRAY(SELECT id FROM purged WHERE last_logged IS NOT NULL))
)
SELECT count(*) AS purged FROM purged
