SELECT lane, type, capable, head_at, head_id, lanes_ended, tasks, tasks_ended
FROM turnwise.read_lanes(
    @queue::text, @key::text, @tier::smallint, @types::text[], @capabilities::text[], @by_age::boolean,
    @from_at::timestamptz, @from_id::bigint, @now::timestamptz, @wanted::integer
)
