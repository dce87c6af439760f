-- In any one snapshot, a class's count and its unfolded reports add up to its leases, unless someone
-- has changed tasks by hand. This reports the difference.
INSERT INTO turnwise.reports (at, queue, class_key, priority, running_change, executions, failures, run_us)
SELECT turnwise.now(), @queue::text, class_key, priority, sum(change), 0, 0, 0
FROM (
    SELECT class_key, priority, change FROM turnwise.folded_leases(@queue)
    UNION ALL
    SELECT class_key, priority, -running FROM turnwise.classes WHERE queue = @queue AND running <> 0
) AS counted
GROUP BY class_key, priority HAVING sum(change) <> 0
