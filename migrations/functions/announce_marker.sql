-- The deferred trigger on `markers`: tells listening hosts, at commit, that a queue has work.
--
-- NOTIFY holds one lock for the whole cluster until its commit is flushed, so commits that notify
-- take turns. Here, of the commits that overlap, only the one that wins a try-lock notifies. The
-- others, on any queue, are found by the looks that a host takes after each notice.
--
-- It runs as whoever commits, with that role's search_path, so it touches nothing in our schema.
CREATE OR REPLACE FUNCTION turnwise.announce_marker() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    -- Citus may commit its own sessions in two phases, and a transaction that notified cannot be prepared.
    IF pg_catalog.starts_with(pg_catalog.current_setting('application_name'), 'citus_internal') THEN
        RETURN NULL;
    END IF;
    IF pg_catalog.pg_try_advisory_xact_lock(TG_RELID::integer, 0) THEN
        PERFORM pg_catalog.pg_notify(TG_TABLE_SCHEMA, pg_catalog.concat('ready:', NEW.queue));
    END IF;
    RETURN NULL;
END
$$;

REVOKE ALL ON FUNCTION turnwise.announce_marker FROM PUBLIC;
