-- Unpinned: the condition on the queue falls away when it is null.
WITH live AS NOT MATERIALIZED (
    SELECT * FROM turnwise.key_settings WHERE expires_at IS NULL OR expires_at > turnwise.now()
), page AS (
    SELECT DISTINCT queue, key FROM live
    WHERE (queue, key) > (@after_queue::text, @after_key::text) AND (@queue::text IS NULL OR queue IN ('', @queue))
    ORDER BY queue, key LIMIT @limit
)
SELECT queue, key, setting, expires_at FROM page JOIN live USING (queue, key) ORDER BY id
