-- Each key in a range that has had a task ready since `cutoff`, and no start; and one such task.
--
-- That is its most urgent one of a type that is not closed. Under a sharing policy the lane is a matter
-- of chance, since no worker may take the type of the oldest.
SELECT k.class_key, k.started_at, t.id, t.type, t.priority, t.available_at, t.flow, turnwise.flow_running(@queue, k.class_key, t.flow),
       key.running, key.layers, key.spent, key.spent_at, key.rulings
FROM (SELECT stored, turnwise.closed_types(stored, @now::timestamptz) AS closed FROM turnwise.queues AS stored WHERE queue = @queue OFFSET 0) AS q
CROSS JOIN LATERAL (
    SELECT class_key, max(started_at) AS started_at FROM turnwise.classes
    WHERE queue = @queue AND class_key > @after AND class_key <= coalesce(@through::text, (SELECT max(class_key) FROM turnwise.classes WHERE queue = @queue))
    GROUP BY class_key HAVING min(due_at) <= @cutoff AND (max(started_at) > @cutoff) IS NOT TRUE
) AS k
CROSS JOIN LATERAL (
    SELECT t.id, l.type, l.flow, tier AS priority, t.available_at
    FROM unnest((q.stored).tiers) AS tier CROSS JOIN turnwise.find_class(@queue, k.class_key, tier) AS c
    CROSS JOIN LATERAL (
        SELECT * FROM turnwise.lanes_of_class(@queue, k.class_key, tier, c.due_at, c.due_id) ORDER BY head_at, head_id LIMIT 8
    ) AS l
    CROSS JOIN LATERAL (
        SELECT * FROM turnwise.ready_in_lane(@queue, k.class_key, tier, l.type, l.requires, l.flow, l.head_at, l.head_id, @now)
        WHERE available_at <= @cutoff ORDER BY available_at, id LIMIT 1
    ) AS t
    ORDER BY l.type = ANY (q.closed), tier, CASE WHEN @by_age THEN t.available_at END, random() LIMIT 1
) AS t
CROSS JOIN LATERAL turnwise.describe_key(q.stored, k.class_key, @now, true, ARRAY['', @queue]) AS key
