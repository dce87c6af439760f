-- A task that someone holds locked keeps its lease unextended: the scan cannot take it back either.
WITH renewed AS (
    UPDATE turnwise.tasks
    SET lease_expires_at = greatest(lease_expires_at, least(turnwise.now() + lease_length, leased_at + timeout)),
        progress = coalesce((SELECT @progress::text::jsonb) ->> execution_id::text, progress)
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM turnwise.tasks
        WHERE id = ANY (@ids::bigint[]) AND state = 'leased'
          -- `IS TRUE` keeps the list of leases a hashed filter, as in extend.sql.
          AND (id, execution_id) IN (SELECT * FROM unnest(@ids, @execution_ids::uuid[])) IS TRUE
        FOR UPDATE SKIP LOCKED
    ))
)
SELECT id, execution_id FROM turnwise.tasks WHERE id = ANY (@ids) AND state = 'leased'
