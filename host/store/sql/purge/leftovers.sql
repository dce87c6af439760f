WITH settings AS (
    DELETE FROM turnwise.key_settings WHERE expires_at <= turnwise.now()
), changes AS (
    -- Once every queue has applied them. The hour is for a queue whose row is not committed yet.
    DELETE FROM turnwise.key_changes
    WHERE revision <= (SELECT coalesce(min(reviewed_revision), 9223372036854775807) FROM turnwise.queues)
      AND greatest(at, expires_at) <= turnwise.now() - interval '1 hour'
      AND (expires_at >= (SELECT min(review_at) FROM turnwise.queues)) IS NOT TRUE
), memos AS (
    DELETE FROM turnwise.accounts WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM turnwise.accounts WHERE since <= turnwise.now() - interval '35 days' ORDER BY since LIMIT 10000 FOR UPDATE SKIP LOCKED
    ))
), hosts AS (
    DELETE FROM turnwise.host_policies WHERE seen_at <= turnwise.now() - interval '1 hour'
), services AS (
    DELETE FROM turnwise.host_services WHERE seen_at <= turnwise.now() - interval '1 hour'
)
DELETE FROM turnwise.claim_requests AS r
WHERE claimed_at <= turnwise.now() - interval '10 seconds' AND NOT EXISTS (
    SELECT FROM turnwise.tasks
    WHERE id = ANY (r.task_ids) AND execution_id = ANY (r.execution_ids) AND state = 'leased' OFFSET 0
)
