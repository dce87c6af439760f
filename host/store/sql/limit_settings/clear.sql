DELETE FROM turnwise.limit_settings
WHERE queue = @queue AND type = @type
  AND (expires_at IS NULL OR @temporary_too AND expires_at > turnwise.now())
