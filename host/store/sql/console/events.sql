-- Unpinned: the conditions that are null fall away when Postgres plans it from its arguments.
SELECT cursor, at, kind, task_id, turnwise.legible(queue) AS queue, reason, role FROM turnwise.events
WHERE cursor > @floor AND cursor < @before
  AND (@queue::text IS NULL OR queue = @queue)
  AND (@kind::text IS NULL OR kind = @kind)
  AND (task_id IS NULL OR NOT @without_tasks)
ORDER BY cursor DESC LIMIT @limit
