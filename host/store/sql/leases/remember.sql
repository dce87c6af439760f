INSERT INTO turnwise.claim_requests (queue, request_id, claimed_at, task_ids, execution_ids)
VALUES (@queue, @request_id, turnwise.now(), @ids, @execution_ids)
ON CONFLICT (queue, request_id) DO UPDATE
SET claimed_at = excluded.claimed_at, task_ids = excluded.task_ids, execution_ids = excluded.execution_ids
