-- Unpinned: it sums the last hour's executions. The keys that are not among a queue's busiest share the key null.
WITH recent AS NOT MATERIALIZED (
    SELECT * FROM (
        SELECT queue, class_key, minute, executions FROM turnwise.activity
        UNION ALL
        SELECT queue, class_key, date_trunc('minute', at), executions FROM turnwise.reports WHERE executions > 0
    ) AS each
    WHERE minute > @now::timestamptz - interval '1 hour'
), leaders AS (
    SELECT queue, class_key FROM (
        SELECT queue, class_key, row_number() OVER (PARTITION BY queue ORDER BY sum(executions) DESC, class_key) AS place
        FROM recent GROUP BY queue, class_key
    ) AS ranked
    WHERE place <= @keys
)
SELECT turnwise.legible(queue) AS queue, leaders.class_key, minute, sum(executions)::bigint AS executions
FROM recent LEFT JOIN leaders USING (queue, class_key)
GROUP BY recent.queue, leaders.class_key, minute
ORDER BY recent.queue, leaders.class_key, minute
