-- Wakes listening hosts at commit. The channel is the schema's name, so it always fits.
CREATE OR REPLACE FUNCTION turnwise.announce(message text) RETURNS void
LANGUAGE sql AS $$ SELECT pg_catalog.pg_notify('turnwise', message) $$;
