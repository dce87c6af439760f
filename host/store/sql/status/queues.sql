-- Unpinned: it counts every live task.
SELECT queue, paused.queue IS NOT NULL AS paused, coalesce(ready, 0) AS ready, coalesce(delayed, 0) AS delayed,
       coalesce(running, 0) AS running, coalesce(retry_wait, 0) AS retry_wait, coalesce(parked, 0) AS parked,
       date_part('epoch', turnwise.now() - oldest) AS oldest_wait_s
FROM (
    SELECT queue,
           count(*) FILTER (WHERE state = 'ready' AND available_at <= turnwise.now()) AS ready,
           count(*) FILTER (WHERE state = 'ready' AND available_at > turnwise.now()) AS delayed,
           count(*) FILTER (WHERE state = 'leased') AS running,
           count(*) FILTER (WHERE state = 'retry_wait') AS retry_wait,
           count(*) FILTER (WHERE state = 'parked') AS parked,
           min(available_at) FILTER (WHERE state = 'ready' AND available_at <= turnwise.now()) AS oldest
    FROM turnwise.tasks GROUP BY queue
) AS live
FULL JOIN turnwise.paused_queues AS paused USING (queue)
ORDER BY queue
