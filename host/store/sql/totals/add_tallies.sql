-- Moves a page of tallies into the totals. A type gets a total of its own while there are fewer than
-- `@most`, and loses it after a day without work. So no count ever moves from one total to another.
WITH taken AS (
    DELETE FROM turnwise.tallies WHERE ctid = ANY (ARRAY(SELECT ctid FROM turnwise.tallies LIMIT @limit)) RETURNING *
), sums AS MATERIALIZED (
    SELECT queue, type, sum(started) AS started, sum(executions) AS executions, sum(failures) AS failures,
           sum(wait_us) AS wait_us, sum(run_us) AS run_us,
           NOT EXISTS (SELECT FROM turnwise.totals WHERE (queue, type) = (taken.queue, taken.type) OFFSET 0) AS is_new
    FROM taken GROUP BY queue, type
), placed AS (
    SELECT *, NOT is_new OR count(*) FILTER (WHERE is_new) OVER (ROWS UNBOUNDED PRECEDING)
                            <= @most - (SELECT count(*) FROM turnwise.totals WHERE queue > '') AS is_named
    FROM sums
), added AS (
    INSERT INTO turnwise.totals AS t (counted_at, queue, type, started, executions, failures, wait_us, run_us)
    SELECT turnwise.now(), CASE WHEN is_named THEN queue ELSE '' END, CASE WHEN is_named THEN type ELSE '' END,
           sum(started), sum(executions), sum(failures), sum(wait_us), sum(run_us)
    FROM placed GROUP BY 2, 3
    ON CONFLICT (queue, type) DO UPDATE
    SET counted_at = excluded.counted_at, started = t.started + excluded.started, executions = t.executions + excluded.executions,
        failures = t.failures + excluded.failures, wait_us = t.wait_us + excluded.wait_us, run_us = t.run_us + excluded.run_us
), forgotten AS (
    DELETE FROM turnwise.totals
    WHERE counted_at < turnwise.now() - interval '1 day' AND (queue, type) NOT IN (SELECT queue, type FROM sums)
      AND (queue > '' OR NOT EXISTS (SELECT FROM placed WHERE NOT is_named))
)
SELECT count(*) AS taken FROM taken
