-- What keeps a ready task out of line, and how many tasks its flow has running.
SELECT t.behind, CASE WHEN t.gated THEN f.admitted END AS after, t.flow, turnwise.flow_running(t.queue, t.class_key, t.flow)
FROM turnwise.tasks AS t LEFT JOIN LATERAL (
    SELECT admitted FROM turnwise.ordered_flows WHERE (queue, class_key, flow) = (t.queue, t.class_key, t.flow) OFFSET 0
) AS f ON true
WHERE t.id = @id
