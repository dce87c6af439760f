-- The transactions whose rows a later look may find, and one that begins now may miss: each number
-- in the result, and every number from the last one up. Transactions that have been open for long
-- are listed singly, so that they do not hold the last number back.
CREATE OR REPLACE FUNCTION turnwise.unfinished_writers() RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    snapshot constant pg_snapshot := pg_current_snapshot();
    unstarted constant bigint := pg_snapshot_xmax(snapshot)::text::bigint;
BEGIN
    RETURN (
        SELECT array_agg(writer) FILTER (WHERE writer < unstarted - 1000)
            || least(min(writer) FILTER (WHERE writer >= unstarted - 1000), unstarted)
        -- A snapshot does not list the transaction that took it.
        FROM (SELECT pg_snapshot_xip(snapshot) UNION ALL SELECT pg_current_xact_id_if_assigned()) AS running (xid),
             LATERAL (SELECT xid::text::bigint) AS number (writer)
    );
END
$$;

-- A result of `unfinished_writers`, as ranges. One that is ahead of this server's transactions came
-- with a dump from another server, and rules nobody out.
CREATE OR REPLACE FUNCTION turnwise.writer_ranges(writers bigint[]) RETURNS TABLE (low bigint, high bigint)
LANGUAGE sql STABLE AS $$
    SELECT writer, CASE WHEN writer IN (0, writers[cardinality(writers)]) THEN 9223372036854775807 ELSE writer END
    FROM unnest(CASE
        WHEN writers[cardinality(writers)] <= pg_snapshot_xmax(pg_current_snapshot())::text::bigint THEN writers ELSE '{0}'
    END) AS writer
$$;

-- A queue's markers: the most urgent first, and then the oldest.
CREATE OR REPLACE FUNCTION turnwise.unfolded_markers(queue_name text, writers bigint[]) RETURNS TABLE (address tid, lane bigint)
LANGUAGE sql STABLE AS $$
    SELECT m.*
    FROM (
        SELECT tier, low, high FROM (SELECT generate_series(0, 9)::smallint AS tier) AS tiers
        CROSS JOIN LATERAL (SELECT * FROM turnwise.writer_ranges(writers) WHERE tier IS NOT NULL OFFSET 0) AS ranges OFFSET 0
    ) AS ranges CROSS JOIN LATERAL (
        SELECT ctid AS address, turnwise.lane_hash(queue, priority, class_key, type, requires) # hashtext(flow) FROM turnwise.markers
        WHERE queue = queue_name AND priority = tier AND writer BETWEEN low AND high ORDER BY writer OFFSET 0
    ) AS m
$$;
