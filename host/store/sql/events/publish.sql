WITH oldest AS (
    SELECT address, sum(events) OVER (ROWS UNBOUNDED PRECEDING) - events AS earlier_events
    FROM (
        SELECT ctid AS address, coalesce(cardinality(task_ids), 1) AS events FROM turnwise.unpublished_events ORDER BY place LIMIT @limit
    ) AS rows
), committed AS (
    DELETE FROM turnwise.unpublished_events
    WHERE ctid = ANY (ARRAY(SELECT address FROM oldest WHERE earlier_events < @limit))
    RETURNING *
)
INSERT INTO turnwise.events (at, task_id, execution_id, kind, queue, reason, role)
SELECT at, each.task_id, each.execution_id, kind, queue, reason, role
FROM (SELECT * FROM committed ORDER BY place OFFSET 0) AS c
CROSS JOIN LATERAL unnest(coalesce(task_ids, ARRAY[c.task_id]), coalesce(execution_ids, ARRAY[c.execution_id])) AS each (task_id, execution_id)
