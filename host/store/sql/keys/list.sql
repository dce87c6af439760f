-- Unpinned: the conditions that are null fall away when Postgres plans it from its arguments.
SELECT queue, key, setting, expires_at FROM turnwise.key_settings
WHERE (@queue::text IS NULL OR queue IN ('', @queue)) AND (@key::text IS NULL OR key = @key)
  AND (expires_at IS NULL OR expires_at > turnwise.now())
ORDER BY id
