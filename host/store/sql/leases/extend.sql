-- Without a length, a heartbeat grants as long as the claim did.
WITH shortened AS (
    INSERT INTO turnwise.lease_checks (check_at, queue, task_ids)
    SELECT turnwise.now() + coalesce(@length::interval, lease_length), queue, ARRAY[id] FROM turnwise.tasks
    WHERE id = ANY (@ids::bigint[]) AND lease_expires_at > turnwise.now() + coalesce(@length, lease_length)
)
UPDATE turnwise.tasks SET lease_expires_at = turnwise.now() + coalesce(@length, lease_length)
WHERE id = ANY (@ids) AND state = 'leased'
  -- `IS TRUE` keeps the list of leases a hashed filter; as a join, its plan would rest on statistics.
  AND (id, execution_id) IN (SELECT * FROM unnest(@ids, @execution_ids::uuid[])) IS TRUE
RETURNING {task_columns}
