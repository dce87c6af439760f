-- Takes a queue's advisory lock, and returns how many microseconds after its message arrived.
--
-- Postgres ends a holder that sits idle, but not one that it is still sending a reply to, as it is
-- when a host freezes in mid-reply. So a waiter ends a holder that has been stuck for `patience`.
CREATE OR REPLACE FUNCTION turnwise.lock_queue(lock_key bigint, patience interval) RETURNS bigint
LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
BEGIN
    WHILE NOT pg_try_advisory_xact_lock(lock_key) LOOP
        BEGIN
            PERFORM pg_advisory_xact_lock(lock_key);
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_stat_clear_snapshot();
            PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE wait_event = 'ClientWrite' AND query_start < clock_timestamp() - patience AND usename = session_user
              AND datname = current_database() AND pid IN (
                SELECT pid FROM pg_locks
                WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND classid::bigint << 32 | objid::bigint = lock_key
            );
        END;
    END LOOP;
    RETURN date_part('epoch', clock_timestamp() - statement_timestamp()) * 1e6;
END
$$;
