-- Unpinned: it counts them all. The longest come first.
SELECT queue, kind, name, since, cause, count(*) OVER () AS total FROM turnwise.current_stalls()
WHERE @queue::text IS NULL OR queue = @queue AND kind = 'key' AND name = @key
ORDER BY since, queue, kind, name LIMIT @limit
