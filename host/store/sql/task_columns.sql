-- The columns that `TaskRow` reads. Not `*`: a prepared statement fails once its result has changed,
-- so a column that a later release adds would break every host that is still running.
-- What a producer wrote goes through `legible`, so that one task's text cannot fail the statement.
id, turnwise.legible(queue) AS queue, turnwise.legible(type) AS type, turnwise.legible(payload) AS payload,
priority, fairness_key, fairness_weight, enqueued_at, available_at, deadline,
CASE WHEN getdatabaseencoding() = 'UTF8' THEN requires ELSE turnwise.mend_text(requires::text)::text[] END AS requires,
turnwise.legible(unique_key) AS unique_key, parent, state::text AS state, attempts, execution_id, last_error, outcome,
lease_expires_at, reason, first_failed_at, turnwise.legible(nullif(flow, '')) AS flow, ordered, batch, behind,
turnwise.legible(metadata) AS metadata, max_attempts, progress, error_kind,
(date_part('epoch', timeout) * 1e6)::bigint AS timeout_us, lease_expires_at >= leased_at + timeout AS lease_ends_at_timeout,
CASE WHEN state::text = 'retry_wait' THEN (SELECT retry_at FROM turnwise.retries WHERE task_id = id) END AS retry_at
