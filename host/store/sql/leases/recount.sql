-- In any one snapshot, a class's count and its unfolded reports add up to its leases, unless someone
-- has changed tasks by hand. This reports the difference.
INSERT INTO turnwise.reports (at, queue, class_key, priority, running_change, executions, failures, run_us)
SELECT turnwise.now(), @queue::text, class_key, priority, sum(change), 0, 0, 0
FROM (
    SELECT class_key, priority, 1 AS change FROM turnwise.tasks
    WHERE id = ANY (ARRAY(SELECT unnest(task_ids) FROM turnwise.lease_checks WHERE queue = @queue)) AND state = 'leased'
    UNION ALL
    SELECT class_key, priority, 1 FROM turnwise.cancelled_leases WHERE queue = @queue
    UNION ALL
    SELECT class_key, priority, -running FROM turnwise.classes WHERE queue = @queue AND running <> 0
    UNION ALL
    SELECT class_key, priority, -running_change FROM turnwise.reports WHERE queue = @queue
) AS counted
GROUP BY class_key, priority HAVING sum(change) <> 0
