SELECT finding, arrivals, due_in_us, {task_columns}
FROM (
    SELECT finding, arrivals, due_in_us, (task).* FROM turnwise.lease_sole_task(
        @queue::text, @revision::bigint, @policy_revision::bigint, @types::text[], @capabilities::text[],
        @execution_id::uuid, @length_us::bigint, @request_id::text
    )
) AS t
