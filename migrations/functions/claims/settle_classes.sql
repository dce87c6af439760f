-- Moves the heads of `lanes` on, charges `classes`, and puts to sleep those with nothing due.
--
-- A head moves to its lane's first task that is still ready, from a place before which the caller
-- knows of none. So it never passes one that was skipped or locked. A task that commits later brings
-- a marker, which moves the head back.
--
-- `turns` are the flows that were served, numbered from 2 in order. The lanes of each have its number too.
CREATE OR REPLACE FUNCTION turnwise.settle_classes(INOUT q turnwise.queues, moment timestamptz, lanes jsonb, classes jsonb, turns jsonb)
LANGUAGE plpgsql AS $$
DECLARE
    with_flows tid[];
BEGIN
    WITH heads AS MATERIALIZED (
        SELECT n.address, n.turn, n.held, l.head_at, l.head_id, t.available_at, t.id
        FROM jsonb_to_recordset(lanes) AS n (address tid, from_at timestamptz, from_id bigint, turn bigint, held boolean)
        CROSS JOIN LATERAL (SELECT * FROM turnwise.lanes WHERE ctid = n.address OFFSET 0) AS l
        LEFT JOIN LATERAL (
            SELECT available_at, id
            FROM turnwise.ready_in_lane(l.queue, l.class_key, l.priority, l.type, l.requires, l.flow, n.from_at, n.from_id, moment)
            ORDER BY available_at, id LIMIT 1
        ) AS t ON true
    ), emptied AS (
        DELETE FROM turnwise.lanes WHERE ctid = ANY (ARRAY(SELECT address FROM heads WHERE id IS NULL))
    )
    UPDATE turnwise.lanes AS l SET head_at = h.available_at, head_id = h.id, rank = CASE
        WHEN l.rank IS NULL OR l.rank = '\xff' THEN l.rank
        WHEN h.held THEN '\xff'
        WHEN h.turn IS NULL AND h.available_at <= moment THEN l.rank
        ELSE turnwise.rank_of(turnwise.rank_at(moment, q.flow_turns + h.turn), h.available_at, h.id, moment)
    END
    FROM heads AS h WHERE l.ctid = h.address AND h.id IS NOT NULL AND (h.held OR (h.available_at, h.id) <> (h.head_at, h.head_id));

    IF turns <> '[]' THEN
        PERFORM turnwise.pass_turns(q, moment, turns);
    END IF;

    WITH dues AS MATERIALIZED (
        SELECT n.*, l.head_at, l.head_id
        FROM jsonb_to_recordset(classes) AS n (address tid, pass bigint, turn bigint, stride bigint, weight smallint, task_weight smallint)
        CROSS JOIN LATERAL (SELECT * FROM turnwise.classes WHERE ctid = n.address OFFSET 0) AS c
        LEFT JOIN LATERAL (
            SELECT head_at, head_id FROM turnwise.lanes_of_class(c.queue, c.class_key, c.priority, c.due_at, c.due_id)
            ORDER BY head_at, head_id LIMIT 1
        ) AS l ON true
        WHERE n.pass IS NOT NULL OR (l.head_at, l.head_id) IS DISTINCT FROM (c.due_at, c.due_id) OR c.awake AND l.head_at > moment
           OR c.first_rank IS NOT NULL
    ), settled AS (
        UPDATE turnwise.classes AS c
        SET pass = coalesce(n.pass, c.pass), turn = coalesce(n.turn, c.turn), stride = coalesce(n.stride, c.stride),
            weight = coalesce(n.weight, c.weight), task_weight = coalesce(n.task_weight, c.task_weight),
            awake = (c.awake AND n.head_at <= moment) IS TRUE, due_at = n.head_at, due_id = n.head_id,
            idle_since = CASE WHEN n.head_at IS NULL THEN moment END, version = DEFAULT
        FROM dues AS n WHERE c.ctid = n.address
        RETURNING c.ctid AS address, c.awake, c.due_at, c.first_rank
    )
    SELECT least(q.wake_at, min(due_at) FILTER (WHERE NOT awake)), array_agg(address) FILTER (WHERE first_rank IS NOT NULL)
    INTO q.wake_at, with_flows FROM settled;

    IF with_flows IS NOT NULL THEN
        q := turnwise.settle_ranks(q, moment, with_flows, turns);
    END IF;
END
$$;
