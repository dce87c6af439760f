SELECT lane, type, capable, flow, flow_running, rank, head_at, head_id, lanes_ended, tasks, tasks_ended
FROM turnwise.list_lanes(
    @queue::text, @key::text, @tier::smallint, @types::text[], CASE WHEN NOT @by_age::boolean THEN @capabilities::text[] END, @closed::text[],
    @by_age, decode(@from_rank::text, 'hex'), @from_at::timestamptz, @from_id::bigint, @now::timestamptz, @wanted::integer + 1
) AS listed
CROSS JOIN LATERAL turnwise.read_lanes(listed.lanes, @wanted + 1, @capabilities, @now, @wanted)
WHERE listed.lanes IS NOT NULL
