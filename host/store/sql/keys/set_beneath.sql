INSERT INTO turnwise.key_settings (queue, key, field, setting)
SELECT @queue, @key, * FROM unnest(@fields::text[], @settings::text[])
