SELECT class_key FROM turnwise.classes WHERE queue = @queue AND class_key > @after ORDER BY class_key OFFSET @size LIMIT 1
