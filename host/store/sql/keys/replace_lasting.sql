-- The DELETE cannot see the rows that the INSERT adds, since both have the statement's snapshot.
WITH removed AS (
    DELETE FROM turnwise.key_settings WHERE ctid = ANY (ARRAY(
        SELECT layer.ctid FROM unnest(@queues::text[], @keys::text[]) AS named (queue, key)
        CROSS JOIN LATERAL (
            SELECT ctid FROM turnwise.key_settings
            WHERE queue = named.queue AND key = named.key AND expires_at IS NULL OFFSET 0
        ) AS layer
    ))
)
INSERT INTO turnwise.key_settings (queue, key, field, setting)
SELECT * FROM unnest(@layer_queues::text[], @layer_keys::text[], @fields::text[], @settings::text[])
