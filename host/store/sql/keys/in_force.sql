SELECT queue, key, setting, expires_at FROM turnwise.key_settings
WHERE queue IN ('', @queue) AND (expires_at IS NULL OR expires_at > @now)
-- With a bare `id`, the planner would avoid the sort by walking every queue's rows in the primary key.
ORDER BY id + 0
