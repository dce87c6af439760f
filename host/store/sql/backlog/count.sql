-- For a range of each lane: how many tasks it has, and the last few of them.
SELECT l.priority, turnwise.count_lane(l.lane, from_at, from_id, to_at, to_id, @now::timestamptz, @remember::boolean) AS count, (
    SELECT encode(string_agg(turnwise.pack_task(t.address, available_at, id, deadline, attempts, weight, bytes), ''), 'hex')
    FROM (
        SELECT * FROM turnwise.ready_in_lane(l.queue, l.class_key, l.priority, l.type, l.requires, l.flow, from_at, from_id, @now)
        WHERE available_at >= from_at AND (available_at, id) < (to_at, to_id) ORDER BY available_at DESC, id DESC LIMIT @last
    ) AS t
) AS tasks
FROM unnest(@lanes::text[]::tid[], @from_ats::timestamptz[], @from_ids::bigint[], @to_ats::timestamptz[], @to_ids::bigint[])
    AS asked (address, from_at, from_id, to_at, to_id)
CROSS JOIN LATERAL (SELECT lane, lane.* FROM turnwise.lanes AS lane WHERE ctid = asked.address OFFSET 0) AS l
