-- Unpinned: it counts every live task, by class and by type in one pass.
SELECT turnwise.legible(queue) AS queue, priority, class_key, turnwise.legible(type) AS type, max(fairness_weight) AS weight,
       count(*) FILTER (WHERE state = 'ready' AND available_at <= @now) AS ready,
       count(*) FILTER (WHERE state = 'ready' AND available_at > @now) AS delayed,
       count(*) FILTER (WHERE state = 'leased') AS running,
       count(*) FILTER (WHERE state = 'retry_wait') AS retry_wait,
       count(*) FILTER (WHERE parked) AS parked,
       min(available_at) FILTER (WHERE state = 'ready' AND available_at <= @now) AS waiting_since
FROM turnwise.tasks AS t
GROUP BY GROUPING SETS ((t.queue, priority, class_key), (t.queue, t.type))
