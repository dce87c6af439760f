-- Unpinned: it sums the recent executions of every class. The minute in which the span began counts whole.
SELECT turnwise.legible(queue) AS queue, priority, class_key, sum(executions)::bigint AS executions, sum(run_us) / 1e6 AS run_s,
       max(weight) AS weight, bool_or(held) AS held
FROM (
    SELECT queue, priority, class_key, executions, run_us, 1::smallint AS weight, false AS held
    FROM turnwise.activity WHERE minute > @since::timestamptz - interval '1 minute'
    UNION ALL
    SELECT queue, priority, class_key, executions, run_us, 1::smallint, false FROM turnwise.reports WHERE at > @since
    UNION ALL
    SELECT queue, priority, class_key, 0, 0, task_weight, (held_until > @now) IS TRUE FROM turnwise.classes
) AS each
GROUP BY each.queue, priority, class_key
HAVING sum(executions) > 0 OR bool_or(held)
