SELECT class_key, priority, running, layers, spent, spent_at, rulings, type, capable, flow, flow_running, tasks, tasks_ended
FROM turnwise.read_line(
    @queue::text, @types::text[], @capabilities::text[],
    @from_tier::smallint, @from_at::timestamptz, @from_id::bigint, @wanted::integer, @now::timestamptz
)
