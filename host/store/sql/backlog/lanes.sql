SELECT lane, type, capable, head_at, head_id, lanes_ended, tasks, tasks_ended
FROM turnwise.matching_lanes(
    @queue::text, @key::text, @tier::smallint, @types::text[], CASE WHEN NOT @by_age::boolean THEN @capabilities::text[] END, '{}',
    @from_at::timestamptz, @from_id::bigint, @now::timestamptz, @wanted::integer + 1
) AS listed
CROSS JOIN LATERAL turnwise.read_lanes(listed.lanes, @wanted + 1, @capabilities, @now, @wanted)
WHERE listed.lanes IS NOT NULL
