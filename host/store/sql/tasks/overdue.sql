SELECT deadline, id FROM turnwise.tasks
WHERE in_line AND state = 'ready' AND deadline <= turnwise.now()
  AND (deadline, id) > (coalesce(@after_deadline, '-infinity'::timestamptz), @after_id)
ORDER BY deadline, id LIMIT @limit
