DELETE FROM turnwise.key_settings WHERE queue = @queue AND key = @key AND (@temporary_too OR expires_at IS NULL)
