SELECT {task_columns}
FROM (SELECT task_ids, execution_ids FROM turnwise.claim_requests WHERE queue = @queue AND request_id = @request_id) AS r
CROSS JOIN unnest(r.task_ids, r.execution_ids) WITH ORDINALITY AS lease (task, execution, place)
CROSS JOIN LATERAL (
    SELECT * FROM turnwise.tasks WHERE id = task AND execution_id = execution AND state::text = 'leased' OFFSET 0
) AS t
ORDER BY place
