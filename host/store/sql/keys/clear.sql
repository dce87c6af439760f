DELETE FROM turnwise.key_settings WHERE queue = @queue AND key = @key
