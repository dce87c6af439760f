-- Takes the oldest rows of the log, up to about `limit` entries.
WITH oldest AS (
    SELECT address, sum(entries) OVER (ROWS UNBOUNDED PRECEDING) - entries AS earlier_entries
    FROM (
        SELECT ctid AS address, cardinality(entries) AS entries FROM turnwise.usage_log WHERE queue = @queue ORDER BY place LIMIT @limit
    ) AS rows
), taken AS (
    DELETE FROM turnwise.usage_log WHERE ctid = ANY (ARRAY(SELECT address FROM oldest WHERE earlier_entries < @limit))
    RETURNING entries
)
SELECT key, type, error_kind, sum(started)::bigint AS started, sum(done)::bigint AS done, sum(failed)::bigint AS failed,
       sum(run_us) AS run_us, sum(cost) AS cost, (SELECT count(*) FROM taken) < (SELECT count(*) FROM oldest) AS more
FROM taken, unnest(entries) GROUP BY key, type, error_kind
