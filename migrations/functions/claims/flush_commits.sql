-- Makes the caller's commit wait until every earlier one is durable, on a synchronous standby too.
--
-- A dispatch commits without waiting for the disk, so that the queue's lock is free meanwhile, and
-- calls this in a second transaction before anyone is answered. Postgres flushes only for a
-- transaction that has written to the log. Locking a row does that, and leaves no dead row behind.
CREATE OR REPLACE FUNCTION turnwise.flush_commits() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM turnwise.flush_slots LIMIT 1 FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        INSERT INTO turnwise.flush_slots DEFAULT VALUES;
    END IF;
END
$$;
