-- The caps on flows. A lane is held when a claim finds its flow at the cap, until a lease of the flow ends.

CREATE OR REPLACE FUNCTION turnwise.flow_running(queue_name text, key text, flow_name text) RETURNS integer
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT running FROM turnwise.flow_counts WHERE (queue, class_key, flow) = (queue_name, key, flow_name));
END
$$;

-- Puts held lanes back in line. The next claim that finds one without room holds it again.
CREATE OR REPLACE FUNCTION turnwise.free_lanes(INOUT q turnwise.queues, moment timestamptz, addresses tid[])
LANGUAGE plpgsql AS $$
DECLARE
    ranked turnwise.lanes[];
BEGIN
    IF cardinality(addresses) > 0 THEN
        WITH freed AS (
            UPDATE turnwise.lanes AS l
            SET rank = turnwise.rank_of((SELECT entry_rank FROM turnwise.find_class(l.queue, l.class_key, l.priority)), head_at, head_id, moment)
            WHERE ctid = ANY (addresses) RETURNING l
        )
        SELECT array_agg(l) INTO ranked FROM freed;
        q := turnwise.note_ranks(q, moment, ranked);
    END IF;
END
$$;

-- Adds the reports at `page` to their flows' counts.
CREATE OR REPLACE FUNCTION turnwise.count_flows(INOUT q turnwise.queues, moment timestamptz, page tid[])
LANGUAGE plpgsql AS $$
DECLARE
    held tid[];
BEGIN
    WITH changes AS MATERIALIZED (
        SELECT r.class_key, r.flow, r.freed_a_slot, n.address, coalesce(n.running, 0) + r.change AS running
        FROM (
            SELECT class_key, flow, sum(running_change) AS change, bool_or(running_change < 0) AS freed_a_slot
            FROM turnwise.reports WHERE ctid = ANY (page) AND flow <> '' GROUP BY class_key, flow
        ) AS r LEFT JOIN LATERAL (
            SELECT ctid AS address, running FROM turnwise.flow_counts WHERE (queue, class_key, flow) = (q.queue, r.class_key, r.flow) OFFSET 0
        ) AS n ON true
    ), inserted AS (
        INSERT INTO turnwise.flow_counts (queue, class_key, flow, running)
        SELECT q.queue, class_key, flow, running FROM changes WHERE address IS NULL AND running <> 0
    ), updated AS (
        UPDATE turnwise.flow_counts AS n SET running = c.running FROM changes AS c WHERE n.ctid = c.address AND c.running <> 0
    ), deleted AS (
        DELETE FROM turnwise.flow_counts WHERE ctid = ANY (ARRAY(SELECT address FROM changes WHERE running = 0))
    )
    SELECT ARRAY(
        SELECT l.address FROM changes AS c CROSS JOIN LATERAL (
            SELECT ctid AS address FROM turnwise.lanes WHERE rank = '\xff' AND (queue, class_key, flow) = (q.queue, c.class_key, c.flow) OFFSET 0
        ) AS l WHERE c.freed_a_slot
    ) INTO held;
    q := turnwise.free_lanes(q, moment, held);
END
$$;

-- Counts a queue's leases by flow afresh if it has caps on flows, and frees its held lanes.
CREATE OR REPLACE FUNCTION turnwise.recount_flows(queue_name text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    q turnwise.queues := (SELECT stored FROM turnwise.find_queue(queue_name));
    is_capped constant boolean := EXISTS (SELECT FROM turnwise.key_settings WHERE field = 'flow_max_running' AND queue IN ('', queue_name));
BEGIN
    IF q.counts_flows OR is_capped AND q.queue IS NOT NULL THEN
        DELETE FROM turnwise.flow_counts WHERE queue = queue_name;
        INSERT INTO turnwise.flow_counts (queue, class_key, flow, running)
        SELECT queue_name, class_key, flow, sum(change) FROM turnwise.folded_leases(queue_name)
        WHERE is_capped AND flow <> '' GROUP BY class_key, flow HAVING sum(change) <> 0;

        q.counts_flows := true;
        q := turnwise.free_lanes(q, turnwise.exact_time(), ARRAY(SELECT ctid FROM turnwise.lanes WHERE rank = '\xff' AND queue = queue_name));
        q.counts_flows := is_capped;
        PERFORM turnwise.save_queue(q);
    END IF;
END
$$;
