-- Without a length, a heartbeat grants as long as the claim did. No lease outlasts its task's timeout.
-- `progress` has the JSON text of each new progress under its execution's id.
WITH shortened AS (
    INSERT INTO turnwise.lease_checks (check_at, queue, task_ids)
    SELECT new.expires_at, queue, ARRAY[id]
    FROM turnwise.tasks, least(turnwise.now() + coalesce(@length::interval, lease_length), leased_at + timeout) AS new (expires_at)
    WHERE id = ANY (@ids::bigint[]) AND lease_expires_at > new.expires_at
)
UPDATE turnwise.tasks
SET lease_expires_at = least(turnwise.now() + coalesce(@length, lease_length), leased_at + timeout),
    progress = coalesce((SELECT @progress::text::jsonb) ->> execution_id::text, progress)
WHERE id = ANY (@ids) AND state = 'leased'
  -- `IS TRUE` keeps the list of leases a hashed filter; as a join, its plan would rest on statistics.
  AND (id, execution_id) IN (SELECT * FROM unnest(@ids, @execution_ids::uuid[])) IS TRUE
RETURNING {task_columns}
