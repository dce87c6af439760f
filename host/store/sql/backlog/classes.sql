SELECT class, class_key, priority, pass, turn, stride, mean_run_us, failure_rate, due_at, due_id, running, layers, spent, spent_at, rulings,
       lane, type, capable, flow, flow_running, rank, head_at, head_id, lanes_ended, tasks, tasks_ended
FROM turnwise.read_classes(
    @queue::text, @types::text[], @capabilities::text[], @by_age::boolean, @among::text, @only_tier::smallint,
    @after_tier::smallint, @after_pass::bigint, @after_turn::bigint, @after_at::timestamptz, @after_id::bigint,
    @wanted::integer, @served::integer, @slots::integer, @now::timestamptz
)
