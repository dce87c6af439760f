-- Unpinned: it counts every ready and leased task.
SELECT queue, priority, class_key, sum(ready)::bigint AS ready, sum(running)::bigint AS running,
       sum(running + ended)::bigint AS dispatched, date_part('epoch', turnwise.now() - min(oldest)) AS oldest_wait_s,
       (
           SELECT string_agg(book.governor || ': ' || r.reason, '; ' ORDER BY r.kind, r.governor)
           FROM turnwise.queues AS q JOIN turnwise.rulings AS r USING (queue) JOIN turnwise.books AS book USING (queue)
           WHERE q.queue = counted.queue AND r.governor = ANY (q.governors) AND book.revision = r.governor
             AND r.lapses_at > turnwise.now() AND r.reason <> ''
             AND (r.kind, r.name) IN (
                 SELECT 'key', counted.class_key UNION SELECT 'queue', ''
                 UNION SELECT 'type', type FROM turnwise.lanes AS l
                 WHERE (l.queue, l.class_key, l.priority) = (counted.queue, counted.class_key, counted.priority)
             )
       ) AS governed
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
    -- The minute in which the five began counts whole, rather than not at all.
    WHERE minute > turnwise.now() - interval '6 minutes'
) AS counted
WHERE @queue::text IS NULL OR queue = @queue
GROUP BY queue, priority, class_key
ORDER BY sum(ready + running) DESC, dispatched DESC, queue, priority, class_key
LIMIT @limit
