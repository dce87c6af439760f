INSERT INTO turnwise.retries
    (task_id, queue, failed_at, cause, error_kind, retry_after_ms, retry_at, expires_at, policy_digest, revision)
SELECT * FROM unnest(
    @task_ids::bigint[], @queues::text[], @failed_ats::timestamptz[], @causes::text[], @error_kinds::text[],
    @retry_afters::bigint[], @retry_ats::timestamptz[], @expires_ats::timestamptz[], @policy_digests::text[],
    @revisions::bigint[]
)
ON CONFLICT (task_id) DO UPDATE
SET retry_at = excluded.retry_at, expires_at = excluded.expires_at, retry_checked_at = NULL,
    policy_digest = excluded.policy_digest, revision = excluded.revision
