WITH covered AS (
    -- An earlier value returns when a temporary one expires. One that expires first never will.
    DELETE FROM turnwise.key_settings
    WHERE queue = @queue AND key = @key AND field = ANY (@fields::text[])
      AND (@lasting::interval IS NULL OR expires_at <= turnwise.now() + @lasting)
)
INSERT INTO turnwise.key_settings (queue, key, expires_at, field, setting)
SELECT @queue::text, @key::text, turnwise.now() + @lasting::interval, * FROM unnest(@fields::text[], @settings::text[])
