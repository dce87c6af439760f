DELETE FROM turnwise.limit_settings
WHERE queue = @queue AND type = @type AND (@field::text IS NULL OR field = @field)
  AND (expires_at IS NULL OR @temporary_too AND expires_at > turnwise.now())
