-- The columns that `TaskRow` reads. Not `*`: a prepared statement fails once its result has changed,
-- so a column that a later release adds would break every host that is still running.
id, queue, type, payload, priority, fairness_key, fairness_weight, requires, enqueued_at, available_at,
deadline, unique_key, parent, state::text AS state, attempts, execution_id, last_error, outcome,
lease_expires_at, reason, first_failed_at,
CASE WHEN state::text = 'retry_wait' THEN (SELECT retry_at FROM turnwise.retries WHERE task_id = id) END AS retry_at
