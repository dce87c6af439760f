-- Without a length, a heartbeat grants as long as the claim did.
UPDATE turnwise.tasks SET lease_expires_at = turnwise.now() + coalesce(@length, lease_length)
WHERE id = ANY (@ids::bigint[]) AND state::text = 'leased'
  -- `IS TRUE` keeps the list of leases a hashed filter; as a join, its plan would rest on statistics.
  AND (id, execution_id) IN (SELECT * FROM unnest(@ids, @execution_ids::uuid[])) IS TRUE
RETURNING {task_columns}
