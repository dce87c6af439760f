SELECT number, execution_id, started_at, ended_at, outcome, error, error_kind FROM turnwise.attempts WHERE task_id = @id
UNION ALL
SELECT coalesce(last_logged, 0) + 1, execution_id, leased_at, NULL, 'running', NULL, NULL
FROM turnwise.tasks WHERE id = @id AND state = 'leased'
UNION ALL
-- A lease clears `outcome`, so a claimed task that has none was cancelled while it ran.
SELECT coalesce(last_logged, 0) + 1, execution_id, started_at, finished_at, coalesce(outcome, 'cancelled'), NULL, NULL
FROM turnwise.finished WHERE id = @id AND (state = 'done' OR outcome IS NULL AND execution_id IS NOT NULL)
ORDER BY number
