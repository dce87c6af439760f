-- Unpinned: it adds to each total what is still on its way there, so the counters are current. A type
-- that has no total yet is listed only if it is sure to get one.
WITH sums AS (
    SELECT queue, type, bool_or(is_total) AS has_total, sum(started)::bigint AS started, sum(executions - failures)::bigint AS completed,
           sum(failures)::bigint AS failed, sum(wait_us) / 1e6 AS wait_s, sum(run_us) / 1e6 AS run_s
    FROM (
        SELECT queue, type, started, executions, failures, wait_us, run_us, true AS is_total FROM turnwise.totals
        UNION ALL
        SELECT queue, type, started, executions, failures, wait_us, run_us, false FROM turnwise.tallies
        UNION ALL
        SELECT queue, type, started, executions, failures, wait_us, run_us, false FROM turnwise.reports WHERE started > 0 OR executions > 0
    ) AS each
    GROUP BY queue, type
)
SELECT turnwise.legible(queue) AS queue, turnwise.legible(type) AS type, started, completed, failed, wait_s, run_s
FROM sums WHERE has_total OR (SELECT count(*) FROM sums) <= @most
