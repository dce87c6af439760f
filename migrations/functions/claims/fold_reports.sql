-- Deletes a page of reports, and adds them to their classes, to the activity, to the tallies and to what governors are shown.
CREATE OR REPLACE FUNCTION turnwise.fold_reports(INOUT q turnwise.queues, moment timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    page_size constant integer := 5000;
    -- The share of its old value that a mean run time and a failure rate keep at each outcome.
    smoothing constant double precision := 0.8;
    writers constant bigint[] := turnwise.unfinished_writers();
    page constant tid[] := ARRAY(
        SELECT address FROM turnwise.writer_ranges(q.report_writers) CROSS JOIN LATERAL (
            SELECT ctid AS address FROM turnwise.reports WHERE queue = q.queue AND writer BETWEEN low AND high ORDER BY writer OFFSET 0
        ) AS r LIMIT page_size
    );
    created turnwise.classes[];
    with_free_slots text[];
BEGIN
    IF cardinality(page) = 0 THEN
        RETURN;
    ELSIF cardinality(page) < page_size THEN
        q.report_writers := writers;
    ELSE
        q.behind := true;
    END IF;

    IF q.governors <> '{}' THEN
        WITH typed AS MATERIALIZED (
            SELECT * FROM turnwise.reports WHERE ctid = ANY (page) AND type <> ''
        ), logged AS (
            INSERT INTO turnwise.usage_log (queue, entries)
            SELECT q.queue, array_agg(ROW(class_key, type, error_kind, started, executions - failures, failures, run_us, cost)::turnwise.usage_entry)
            FROM typed HAVING count(*) > 0 AND turnwise.governors_of(q) <> '{}'
        )
        SELECT jsonb_strip_nulls(q.running_by_type || coalesce(jsonb_object_agg(type, nullif(running, 0)), '{}')) INTO q.running_by_type
        FROM (SELECT type, coalesce((q.running_by_type -> type)::bigint, 0) + sum(running_change) AS running FROM typed GROUP BY type) AS sums;
    END IF;

    IF q.counts_flows THEN
        q := turnwise.count_flows(q, moment, page);
    END IF;

    WITH folded AS (
        DELETE FROM turnwise.reports WHERE ctid = ANY (page) RETURNING *
    ), counted AS (
        INSERT INTO turnwise.activity AS a (queue, minute, priority, class_key, executions, failures, run_us)
        SELECT q.queue, date_trunc('minute', at), priority, class_key, sum(executions), sum(failures), sum(run_us)
        FROM folded WHERE executions > 0 GROUP BY 2, 3, 4
        ON CONFLICT (queue, minute, priority, class_key) DO UPDATE
        SET executions = a.executions + excluded.executions, failures = a.failures + excluded.failures, run_us = a.run_us + excluded.run_us
    ), tallied AS (
        INSERT INTO turnwise.tallies (queue, type, started, executions, failures, wait_us, run_us)
        SELECT q.queue, type, sum(started), sum(executions), sum(failures), sum(wait_us), sum(run_us)
        FROM folded WHERE started > 0 OR executions > 0 GROUP BY type
    ), recent AS MATERIALIZED (
        SELECT r.*, c.address FROM (
            -- The exponent is capped, and the rate rounded below, because Postgres raises on underflow.
            SELECT class_key, priority, sum(running_change) AS running_change, bool_or(running_change < 0) AS freed_a_slot,
                   max(at) FILTER (WHERE started > 0) AS started_at,
                   sum(run_us) / nullif(sum(executions), 0) AS run_us,
                   sum(failures)::float8 / nullif(sum(executions), 0) AS failure_rate,
                   power(smoothing, least(sum(executions), 100)) AS kept
            FROM folded GROUP BY class_key, priority
        ) AS r LEFT JOIN LATERAL turnwise.find_class(q.queue, r.class_key, r.priority) AS c ON true
    ), updated AS (
        UPDATE turnwise.classes AS c
        SET running = c.running + r.running_change, started_at = greatest(c.started_at, r.started_at),
            mean_run_us = CASE WHEN r.run_us IS NULL THEN c.mean_run_us
                ELSE coalesce(c.mean_run_us * kept + greatest(r.run_us, 1) * (1 - kept), r.run_us) END,
            failure_rate = coalesce(
                round((turnwise.faded(c.failure_rate, c.rated_at, moment) * kept + r.failure_rate * (1 - kept)) * 1e9) / 1e9, c.failure_rate
            ),
            rated_at = CASE WHEN r.failure_rate IS NULL THEN c.rated_at ELSE moment END
        FROM recent AS r WHERE c.ctid = r.address
    ), inserted AS (
        -- In a burst, a task can be leased before its marker has made its class.
        INSERT INTO turnwise.classes AS c (queue, class_key, priority, running, idle_since)
        SELECT q.queue, class_key, priority, running_change, moment FROM recent WHERE address IS NULL RETURNING c
    )
    SELECT ARRAY(TABLE inserted), ARRAY(SELECT class_key FROM recent WHERE freed_a_slot) INTO created, with_free_slots;
    q := turnwise.note_classes(q, created);

    -- `wake_at` is null only while no class is held.
    IF q.wake_at IS NOT NULL THEN
        q := turnwise.end_holds(q, ARRAY(
            SELECT c.address FROM unnest(with_free_slots) AS key, unnest(q.tiers) AS tier, turnwise.find_class(q.queue, key, tier) AS c
            WHERE c.held_until = 'infinity' OR c.held_until IS NOT NULL AND q.governors <> '{}'
        ));
    END IF;
END
$$;
