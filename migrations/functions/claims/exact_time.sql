-- The time at this instant. `now` is fixed when a message arrives, which may be long before its
-- statements get the queue's lock. A clock that a test has stopped stays stopped.
CREATE OR REPLACE FUNCTION turnwise.exact_time() RETURNS timestamptz
LANGUAGE sql VOLATILE AS $$
    SELECT CASE WHEN turnwise.now() = statement_timestamp() THEN clock_timestamp() ELSE turnwise.now() END
$$;
