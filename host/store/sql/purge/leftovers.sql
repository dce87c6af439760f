WITH settings AS (
    DELETE FROM turnwise.key_settings WHERE expires_at <= turnwise.now()
), hosts AS (
    DELETE FROM turnwise.host_policies WHERE seen_at <= turnwise.now() - interval '1 hour'
), services AS (
    DELETE FROM turnwise.host_services WHERE seen_at <= turnwise.now() - interval '1 hour'
)
DELETE FROM turnwise.claim_requests AS r
WHERE claimed_at <= turnwise.now() - interval '10 seconds' AND NOT EXISTS (
    SELECT FROM turnwise.tasks
    WHERE id = ANY (r.task_ids) AND execution_id = ANY (r.execution_ids) AND state::text = 'leased' OFFSET 0
)
