DELETE FROM turnwise.key_settings WHERE queue = @queue AND key = @key AND (@field::text IS NULL OR field = @field)
