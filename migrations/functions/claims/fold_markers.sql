-- Deletes up to `page_size` markers, and moves the heads of their tiers, lanes and classes back to them.
CREATE OR REPLACE FUNCTION turnwise.fold_markers(INOUT q turnwise.queues, moment timestamptz, page_size integer, burst_size integer)
LANGUAGE plpgsql AS $$
DECLARE
    writers constant bigint[] := turnwise.unfinished_writers();
    earlier_writers constant bigint[] := q.marker_writers;
    page tid[];
    lanes bigint;
    earliest turnwise.lanes[];
    ordered_flows turnwise.lanes[];
    ranked turnwise.lanes[];
    written turnwise.classes[];
    tier record;
BEGIN
    SELECT array_agg(address), count(DISTINCT lane) INTO page, lanes
    FROM (SELECT * FROM turnwise.unfolded_markers(q.queue, q.marker_writers) LIMIT page_size) AS m;
    IF page IS NULL THEN
        RETURN;
    ELSIF cardinality(page) < page_size THEN
        q.marker_writers := writers;
    -- It is lanes that take time to write. A page of markers for a few of them is quick.
    ELSIF page_size > burst_size AND lanes <= 1000 THEN
        q.behind := true;
    ELSE
        q.in_burst := true;
        page := page[:burst_size];
    END IF;
    q.arrivals := q.arrivals + 1;

    WITH folded AS (
        DELETE FROM turnwise.markers WHERE ctid = ANY (page) RETURNING *
    )
    SELECT ARRAY(
        -- The lowest id need not belong to the earliest time: a head is only a lower bound.
        SELECT ROW(min(available_at), min(task_id), priority, q.queue, class_key, type, requires, flow, NULL)::turnwise.lanes
        FROM folded WHERE NOT ordered GROUP BY class_key, priority, type, requires, flow
    ), ARRAY(
        SELECT ROW(NULL, min(task_id), min(priority), q.queue, class_key, NULL, NULL, flow, NULL)::turnwise.lanes
        FROM folded WHERE ordered GROUP BY class_key, flow
    ) INTO earliest, ordered_flows;

    IF ordered_flows <> '{}' THEN
        earliest := ARRAY(
            SELECT ROW(min(head_at), min(head_id), priority, q.queue, class_key, type, requires, flow, NULL)::turnwise.lanes
            FROM unnest(earliest || turnwise.admit_ordered(q.queue, ordered_flows, earlier_writers)) GROUP BY class_key, priority, type, requires, flow
        );
    END IF;

    WITH marked AS MATERIALIZED (
        SELECT m.*, c.address AS class_address, c.due_at, c.due_id, l.address, (m.head_at, m.head_id) < (l.head_at, l.head_id) AS moves,
               CASE WHEN m.flow = '' AND c.first_rank IS NULL THEN NULL
                    -- A lane that is held or has work due keeps its place.
                    WHEN l.rank = '\xff' OR l.head_at <= moment THEN l.rank
                    ELSE turnwise.rank_of(c.entry_rank, m.head_at, m.head_id, moment) END AS new_rank
        FROM unnest(earliest) AS m
        LEFT JOIN LATERAL turnwise.find_class(q.queue, m.class_key, m.priority) AS c ON true
        LEFT JOIN LATERAL turnwise.find_lane(q.queue, m.class_key, m.priority, m.type, m.requires, m.flow, c.due_at) AS l ON true
    ), new_lanes AS (
        INSERT INTO turnwise.lanes AS l (queue, class_key, priority, type, requires, flow, head_at, head_id, rank)
        SELECT queue, class_key, priority, type, requires, flow, head_at, head_id, new_rank FROM marked WHERE address IS NULL RETURNING l
    ), moved_lanes AS (
        UPDATE turnwise.lanes AS l SET head_at = m.head_at, head_id = m.head_id, rank = m.new_rank
        FROM marked AS m WHERE l.ctid = m.address AND m.moves RETURNING l
    ), dues AS (
        SELECT class_key, priority, class_address, min(head_at) AS due_at, min(head_id) AS due_id
        FROM marked WHERE due_at IS NULL OR (head_at, head_id) < (due_at, due_id) GROUP BY class_key, priority, class_address
    ), new_classes AS (
        INSERT INTO turnwise.classes AS c (queue, class_key, priority, due_at, due_id)
        SELECT q.queue, class_key, priority, due_at, due_id FROM dues WHERE class_address IS NULL RETURNING c
    ), moved_classes AS (
        UPDATE turnwise.classes AS c SET due_at = d.due_at, due_id = d.due_id, idle_since = NULL, version = DEFAULT
        FROM dues AS d WHERE c.ctid = d.class_address RETURNING c
    )
    SELECT ARRAY(TABLE new_classes UNION ALL TABLE moved_classes),
           ARRAY(SELECT l FROM (TABLE new_lanes UNION ALL TABLE moved_lanes) AS lanes WHERE (l).rank IS NOT NULL)
    INTO written, ranked;
    q := turnwise.note_classes(q, written);
    IF ranked <> '{}' THEN
        q := turnwise.note_ranks(q, moment, ranked);
    END IF;

    FOR tier IN SELECT priority + 1 AS n, min(head_at) AS at, min(head_id) AS id FROM unnest(earliest) GROUP BY priority LOOP
        IF ((q.head_ats[tier.n], q.head_ids[tier.n]) <= (tier.at, tier.id)) IS NOT TRUE THEN
            q.head_ats[tier.n] := tier.at;
            q.head_ids[tier.n] := tier.id;
        END IF;
    END LOOP;

    IF EXISTS (SELECT FROM turnwise.lane_counts WHERE queue = q.queue) THEN
        DELETE FROM turnwise.lane_counts WHERE ctid = ANY (ARRAY(
            SELECT (
                SELECT ctid FROM turnwise.lane_counts AS n
                WHERE (n.queue, n.class_key, n.priority, n.type, n.requires, n.flow) = (m.queue, m.class_key, m.priority, m.type, m.requires, m.flow)
                  AND (m.head_at, m.head_id) < (n.before_at, n.before_id)
            ) FROM unnest(earliest) AS m
        ));
    END IF;
END
$$;
