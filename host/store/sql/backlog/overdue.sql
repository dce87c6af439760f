-- The tasks that the watchdog wants started and that this worker can take, the longest stalled first.
SELECT t.class_key, t.priority, key.running, key.layers, key.spent, key.spent_at, key.rulings, t.type, true AS capable, true AS tasks_ended,
       t.flow, turnwise.flow_running(t.queue, t.class_key, t.flow),
       encode(turnwise.pack_task(t.address, t.available_at, t.id, t.deadline, t.attempts, t.fairness_weight, octet_length(t.payload)), 'hex') AS tasks
FROM (SELECT task_id FROM turnwise.stalls WHERE queue = @queue::text AND task_id IS NOT NULL ORDER BY since OFFSET 0) AS s
CROSS JOIN LATERAL (
    SELECT ctid AS address, * FROM turnwise.tasks
    WHERE id = s.task_id AND state = 'ready' AND available_at <= @now::timestamptz AND (deadline IS NULL OR deadline > @now::timestamptz)
      AND (@types::text[] IS NULL OR type = ANY (@types::text[])) AND arraycontained(requires, @capabilities::text[])
    OFFSET 0
) AS t
CROSS JOIN LATERAL turnwise.find_queue(t.queue) AS q
CROSS JOIN LATERAL turnwise.describe_key(q.stored, t.class_key, @now::timestamptz, true, ARRAY['', t.queue]) AS key
LIMIT 128
