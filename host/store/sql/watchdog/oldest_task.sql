-- About the oldest task of a type, or with null of any, whose key is not held.
SELECT t.id, t.available_at FROM (
    SELECT l.* FROM turnwise.lanes AS l, turnwise.find_class(l.queue, l.class_key, l.priority) AS c
    WHERE l.queue = @queue AND (l.type = @type::text) IS NOT FALSE AND c.held_until IS NULL
    ORDER BY l.head_at, l.head_id LIMIT 16
) AS l CROSS JOIN LATERAL (
    SELECT * FROM turnwise.ready_in_lane(l.queue, l.class_key, l.priority, l.type, l.requires, l.flow, l.head_at, l.head_id, @now::timestamptz)
    WHERE available_at <= @now ORDER BY available_at, id LIMIT 1
) AS t
ORDER BY t.available_at, t.id LIMIT 1
