-- The leases of earlier claims with these request ids that are still held, each claim's in its order.
SELECT request_id, lease.id, lease.execution_id
FROM unnest(@request_ids::text[]) AS asked
CROSS JOIN LATERAL (SELECT * FROM turnwise.claim_requests WHERE queue = @queue::text AND request_id = asked OFFSET 0) AS r
CROSS JOIN LATERAL (
    SELECT * FROM unnest(r.task_ids, r.execution_ids) AS lease (id, execution_id)
    WHERE EXISTS (SELECT FROM turnwise.tasks WHERE id = lease.id AND execution_id = lease.execution_id AND state = 'leased' OFFSET 0)
    OFFSET 0
) AS lease
