-- Unpinned: operators set few limits, so the search for those that have expired reads them all.
WITH covered AS (
    DELETE FROM turnwise.limit_settings
    WHERE expires_at <= turnwise.now()
       -- An earlier value returns when a temporary one expires. One that expires first never will.
       OR queue = @queue AND type = @type AND field = ANY (@fields::text[])
          AND (@lasting::interval IS NULL OR expires_at <= turnwise.now() + @lasting)
)
INSERT INTO turnwise.limit_settings (queue, type, expires_at, field, setting)
SELECT @queue::text, @type::text, turnwise.now() + @lasting::interval, * FROM unnest(@fields::text[], @settings::text[])
