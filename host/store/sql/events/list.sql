SELECT cursor, kind, task_id, execution_id, queue, reason, coalesce(role, '') AS role, at FROM turnwise.events
WHERE cursor > @after ORDER BY cursor LIMIT @limit
