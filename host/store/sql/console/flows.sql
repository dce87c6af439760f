-- Unpinned: it takes the key's oldest lanes, and counts each no further than `@most`.
SELECT turnwise.legible(flow) AS flow, turnwise.legible(type) AS type, rank IS NOT DISTINCT FROM '\xff' AS at_cap, counted.*
FROM (
    SELECT * FROM turnwise.lanes WHERE queue = @queue AND class_key = @key ORDER BY priority, head_at, head_id LIMIT @limit
) AS l CROSS JOIN LATERAL (
    SELECT count(*) AS tasks, count(*) FILTER (WHERE state = 'leased') AS running,
           min(available_at) FILTER (WHERE state = 'ready' AND available_at <= turnwise.now()) AS waiting_since
    FROM (
        SELECT state, available_at FROM turnwise.tasks AS t
        WHERE in_line
          AND turnwise.lane_hash(t.queue, t.priority, t.class_key, t.type, t.requires) # hashtext(t.flow)
            = turnwise.lane_hash(l.queue, l.priority, l.class_key, l.type, l.requires) # hashtext(l.flow)
          AND (t.queue, t.class_key, t.type, t.flow) = (l.queue, l.class_key, l.type, l.flow)
        ORDER BY available_at, id LIMIT @most
    ) AS first
) AS counted
WHERE counted.tasks > 0
ORDER BY counted.waiting_since, l.flow
