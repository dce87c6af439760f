-- Unpinned: it counts every ready and leased task.
SELECT queue, priority, class_key, sum(ready)::bigint AS ready, sum(running)::bigint AS running,
       sum(running + ended)::bigint AS dispatched, date_part('epoch', turnwise.now() - min(oldest)) AS oldest_wait_s
FROM (
    SELECT queue, priority, class_key, count(*) AS ready, 0 AS running, 0 AS ended, min(available_at) AS oldest
    FROM turnwise.tasks WHERE state = 'ready' AND available_at <= turnwise.now() GROUP BY 1, 2, 3
    UNION ALL
    SELECT queue, priority, class_key, 0, 1, 0, NULL FROM turnwise.tasks WHERE state = 'leased'
    UNION ALL
    SELECT queue, priority, class_key, 0, 0, executions, NULL FROM turnwise.reports
    WHERE at > turnwise.now() - interval '5 minutes'
    UNION ALL
    SELECT queue, priority, class_key, 0, 0, executions, NULL FROM turnwise.activity
    WHERE minute > turnwise.now() - interval '5 minutes'
) AS counted
WHERE @queue::text IS NULL OR queue = @queue
GROUP BY queue, priority, class_key
ORDER BY sum(ready + running) DESC, dispatched DESC, queue, priority, class_key
LIMIT @limit
