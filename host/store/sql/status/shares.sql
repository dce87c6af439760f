-- Unpinned: it sums the last hour's activity.
WITH recent AS NOT MATERIALIZED (
    SELECT * FROM turnwise.activity WHERE minute > (SELECT turnwise.now() - interval '1 hour')
), totals AS (
    SELECT queue, class_key, sum(executions) AS total FROM recent GROUP BY queue, class_key
), busiest AS (
    SELECT queue, sum(total) AS total FROM totals GROUP BY queue ORDER BY total DESC, queue LIMIT @queues
), leaders AS (
    SELECT queue, class_key FROM busiest, LATERAL (
        SELECT class_key FROM totals WHERE totals.queue = busiest.queue
        ORDER BY totals.total DESC, class_key LIMIT @keys
    ) AS keys
)
SELECT queue, leaders.class_key, floor(date_part('epoch', turnwise.now() - minute) / 60)::bigint AS minutes_ago,
       sum(executions)::bigint AS executions
FROM recent JOIN busiest USING (queue) LEFT JOIN leaders USING (queue, class_key)
GROUP BY busiest.total, queue, leaders.class_key, minute
ORDER BY busiest.total DESC, queue, leaders.class_key, minute
