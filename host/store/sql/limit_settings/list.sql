-- Unpinned: the conditions that are null fall away when Postgres plans it from its arguments.
SELECT queue, type AS key, setting, expires_at FROM turnwise.limit_settings
WHERE (@queue::text IS NULL OR queue IN ('', @queue)) AND (@type::text IS NULL OR type = @type)
  AND (expires_at IS NULL OR expires_at > turnwise.now())
ORDER BY id
