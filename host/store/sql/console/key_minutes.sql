-- Unpinned: it looks up each minute of the last hour, in each tier.
SELECT minute, sum(executions)::bigint AS executions
FROM (
    SELECT minute, executions
    FROM generate_series(date_trunc('minute', @now::timestamptz) - interval '59 minutes', @now, interval '1 minute') AS minute,
         generate_series(0, 9) AS tier,
         LATERAL (
             SELECT executions FROM turnwise.activity AS a
             WHERE (a.queue, a.minute, a.priority, a.class_key) = (@queue, minute.minute, tier, @key) OFFSET 0
         ) AS found
    UNION ALL
    SELECT date_trunc('minute', at), executions FROM turnwise.reports WHERE queue = @queue AND class_key = @key AND executions > 0
) AS each
GROUP BY minute ORDER BY minute
