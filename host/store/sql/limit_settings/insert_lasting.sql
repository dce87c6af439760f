INSERT INTO turnwise.limit_settings (queue, type, field, setting)
SELECT @queue::text, @type::text, * FROM unnest(@fields::text[], @settings::text[])
