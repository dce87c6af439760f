-- Wakes listening hosts at commit. The channel is the schema's name, so it always fits.
CREATE OR REPLACE FUNCTION turnwise.announce(message text) RETURNS void
LANGUAGE sql AS $$
    SELECT pg_catalog.pg_notify('turnwise', message)
    -- As in `announce_marker`.
    WHERE NOT pg_catalog.starts_with(pg_catalog.current_setting('application_name'), 'citus_internal')
$$;
