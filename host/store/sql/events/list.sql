-- Unpinned: Postgres plans it from its arguments, so the unused order and the null conditions fall away.
SELECT cursor, kind, task_id, execution_id, queue, reason, coalesce(role, '') AS role, at FROM turnwise.events
WHERE cursor > @above AND cursor < @below
  AND (@kind::text IS NULL OR kind = @kind)
  AND (@queue::text IS NULL OR queue = @queue)
  AND (@task_id::bigint IS NULL OR task_id = @task_id)
  AND (@role::text IS NULL OR role = @role)
ORDER BY CASE WHEN @newest_first THEN cursor END DESC, CASE WHEN NOT @newest_first THEN cursor END
LIMIT @limit
