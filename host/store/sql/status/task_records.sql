-- Unpinned: an operator exports a queue's history.
SELECT id, type, priority, fairness_key, fairness_weight,
       -- A retry moves `available_at`, so then it no longer says when the task arrived.
       CASE WHEN attempts > 1 THEN enqueued_at ELSE greatest(available_at, enqueued_at) END AS arrived_at,
       deadline, started_at, finished_at, attempts - 1 AS failures, cost, nullif(flow, '') AS flow, ordered
FROM turnwise.finished WHERE state = 'done' AND queue = @queue AND id > @after ORDER BY id LIMIT @limit
