SELECT task_id, queue, failed_at, cause, error_kind, retry_after_ms, retry_at, expires_at, policy_digest, revision
FROM turnwise.retries WHERE task_id = ANY (@ids)
