SELECT place, tasks, tasks_ended
FROM unnest(@lanes::text[]::tid[], @from_ats::timestamptz[], @from_ids::bigint[], @counts::integer[])
    WITH ORDINALITY AS asked (address, from_at, from_id, wanted, place)
CROSS JOIN LATERAL (SELECT * FROM turnwise.lanes WHERE ctid = address OFFSET 0) AS l
CROSS JOIN LATERAL turnwise.read_tasks(l.queue, l.class_key, l.priority, l.type, l.requires, l.flow, from_at, from_id, @now::timestamptz, wanted)
