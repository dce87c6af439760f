-- The next keys with a pass above their tier's virtual time.
SELECT class_key FROM turnwise.classes
WHERE queue = @queue AND class_key > @after AND pass > (SELECT virtual_times FROM turnwise.queues WHERE queue = @queue)[priority + 1]
ORDER BY class_key LIMIT @limit
