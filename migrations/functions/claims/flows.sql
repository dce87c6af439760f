-- Turns among the flows of a class. They go round: a flow that is served takes a rank behind all others.

-- A rank is a time, a turn and a task's id, as bytes that sort in that order. This makes the first two.
-- A lane is due when its rank's time has come, so one with only delayed tasks needs no waking.
CREATE OR REPLACE FUNCTION turnwise.rank_at(at timestamptz, turn bigint) RETURNS bytea
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN set_byte(timestamptz_send(at), 0, get_byte(timestamptz_send(at), 0) # 128) || int8send(turn);
END
$$;

-- A lane's rank at `place`, or if it is delayed or there is no place, at the time of its first task.
CREATE OR REPLACE FUNCTION turnwise.rank_of(place bytea, head_at timestamptz, head_id bigint, moment timestamptz) RETURNS bytea
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN coalesce(CASE WHEN head_at <= moment THEN place END, turnwise.rank_at(head_at, 0)) || int8send(head_id);
END
$$;

-- The types and requirements of a class's lanes that are not held. It steps from one to the next in
-- the index, backwards, since the dead rows of each are at its front.
CREATE OR REPLACE FUNCTION turnwise.kinds_of_class(queue_name text, key text, tier smallint)
RETURNS TABLE (type text, requires text[]) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE kinds AS (
        (
            SELECT type, requires FROM turnwise.lanes WHERE rank < '\xff' AND queue = queue_name AND class_key = key AND priority = tier
            ORDER BY type DESC, requires DESC, rank DESC LIMIT 1
        ) UNION ALL
        SELECT earlier.* FROM kinds CROSS JOIN LATERAL (
            SELECT type, requires FROM turnwise.lanes WHERE rank < '\xff' AND queue = queue_name AND class_key = key AND priority = tier
              AND (type, requires) < (kinds.type, kinds.requires)
            ORDER BY type DESC, requires DESC, rank DESC LIMIT 1
        ) AS earlier
    )
    TABLE kinds
$$;

-- Like `matching_lanes`, for a class that has flows: from `from_rank` on, or `by_age` from a place on.
CREATE OR REPLACE FUNCTION turnwise.matching_flows(
    queue_name text, key text, tier smallint, types text[], capabilities text[], closed text[],
    by_age boolean, from_rank bytea, from_at timestamptz, from_id bigint, moment timestamptz, wanted integer
) RETURNS tid[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    last_due constant bytea := turnwise.rank_at(moment, -1);
BEGIN
    RETURN (
        SELECT array_agg(address) FROM (
            SELECT l.address FROM turnwise.kinds_of_class(queue_name, key, tier) AS kind CROSS JOIN LATERAL (
                (
                    SELECT ctid AS address, rank, NULL::timestamptz AS head_at, NULL::bigint AS head_id FROM turnwise.lanes
                    WHERE NOT by_age AND rank < '\xff' AND (queue, class_key, priority, type, requires) = (queue_name, key, tier, kind.type, kind.requires)
                      AND rank BETWEEN from_rank AND last_due
                    ORDER BY rank LIMIT wanted
                ) UNION ALL (
                    SELECT ctid, NULL, head_at, head_id FROM turnwise.lanes
                    WHERE by_age AND rank < '\xff' AND (queue, class_key, priority, type, requires) = (queue_name, key, tier, kind.type, kind.requires)
                      AND (head_at, head_id + 0) >= (from_at, from_id) AND head_at <= moment
                    ORDER BY head_at, head_id + 0 LIMIT wanted
                )
            ) AS l
            WHERE kind.type <> ALL (closed) AND (types IS NULL OR kind.type = ANY (types)) AND (capabilities IS NULL OR kind.requires <@ capabilities)
            ORDER BY l.rank, l.head_at, l.head_id LIMIT wanted
        ) AS l
    );
END
$$;

-- A class's lowest rank, and when that lane is due: `infinity` if all its lanes are held.
CREATE OR REPLACE FUNCTION turnwise.first_flow(c turnwise.classes, OUT rank bytea, OUT due_at timestamptz)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    SELECT l.rank, l.head_at INTO rank, due_at FROM turnwise.kinds_of_class(c.queue, c.class_key, c.priority) AS kind CROSS JOIN LATERAL (
        SELECT rank, head_at FROM turnwise.lanes
        WHERE rank < '\xff' AND (queue, class_key, priority, type, requires) = (c.queue, c.class_key, c.priority, kind.type, kind.requires)
          AND rank >= c.first_rank
        ORDER BY rank LIMIT 1
    ) AS l ORDER BY l.rank LIMIT 1;
    IF NOT FOUND THEN
        rank := '\xff';
        due_at := 'infinity';
    END IF;
END
$$;

-- Sends to the back the other lanes of flows that have been served, so that a flow gains nothing by having many types.
CREATE OR REPLACE FUNCTION turnwise.pass_turns(q turnwise.queues, moment timestamptz, turns jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE turnwise.lanes AS l SET rank = turnwise.rank_of(served.place, l.head_at, l.head_id, moment)
    FROM (
        SELECT l.address, place
        FROM jsonb_to_recordset(turns) AS t (key text, priority smallint, flow text, turn bigint), turnwise.rank_at(moment, q.flow_turns + t.turn) AS place
        CROSS JOIN LATERAL (
            SELECT ctid AS address FROM turnwise.lanes
            WHERE (queue, class_key, priority, flow) = (q.queue, t.key, t.priority, t.flow) AND rank < place ORDER BY type OFFSET 0
        ) AS l OFFSET 0
    ) AS served
    WHERE l.ctid = served.address;
END
$$;

-- Has their classes take in lanes that have just been given ranks. A class's first flow ranks its other lanes too.
CREATE OR REPLACE FUNCTION turnwise.note_ranks(INOUT q turnwise.queues, moment timestamptz, ranked turnwise.lanes[])
LANGUAGE plpgsql AS $$
DECLARE
    held tid[];
BEGIN
    WITH classes AS MATERIALIZED (
        SELECT l.*, c.address, c.first_rank, c.stride IS NOT NULL AS was_served, c.held_until IS NOT NULL AND q.counts_flows AS may_be_freed
        FROM (SELECT class_key, priority, decode(min(encode(rank, 'hex') COLLATE "C"), 'hex') AS rank FROM unnest(ranked) GROUP BY 1, 2) AS l,
             turnwise.find_class(q.queue, l.class_key, l.priority) AS c
    ), others AS (
        UPDATE turnwise.lanes AS l
        SET rank = turnwise.rank_of(CASE WHEN c.was_served THEN turnwise.rank_at(moment, q.flow_turns + 1) END, l.head_at, l.head_id, moment)
        FROM classes AS c CROSS JOIN LATERAL (
            SELECT ctid AS address FROM turnwise.lanes
            WHERE c.first_rank IS NULL AND (queue, class_key, priority, flow) = (q.queue, c.class_key, c.priority, '') AND rank IS NULL
            ORDER BY type OFFSET 0
        ) AS unranked
        WHERE l.ctid = unranked.address
    ), lowered AS (
        UPDATE turnwise.classes AS c SET first_rank = least(coalesce(n.first_rank, ''), n.rank)
        FROM classes AS n WHERE c.ctid = n.address AND (n.first_rank IS NULL OR n.rank < n.first_rank OR n.may_be_freed)
        RETURNING c.ctid AS address, n.may_be_freed
    )
    SELECT ARRAY(SELECT address FROM lowered WHERE may_be_freed) INTO held;
    q := turnwise.end_holds(q, held);
END
$$;

-- Raises the bounds of classes that have flows, after these `turns`. One whose due lanes are all held is held too.
CREATE OR REPLACE FUNCTION turnwise.settle_ranks(INOUT q turnwise.queues, moment timestamptz, addresses tid[], turns jsonb)
LANGUAGE plpgsql AS $$
BEGIN
    WITH settled AS (
        UPDATE turnwise.classes AS c
        SET (first_rank, held_until) = (
                SELECT CASE WHEN c.due_at IS NOT NULL THEN rank END,
                       coalesce(c.held_until, CASE WHEN c.awake AND q.counts_flows AND first.due_at > moment THEN first.due_at END)
                FROM turnwise.first_flow(c) AS first
            ),
            entry_rank = CASE WHEN (class_key, priority) IN (SELECT * FROM jsonb_to_recordset(turns) AS t (key text, priority smallint))
                THEN turnwise.rank_at(moment, q.flow_turns + 1) ELSE entry_rank END
        WHERE ctid = ANY (addresses) RETURNING held_until
    )
    SELECT least(q.wake_at, min(held_until)) INTO q.wake_at FROM settled;
    q.flow_turns := q.flow_turns + coalesce((SELECT max(turn) FROM jsonb_to_recordset(turns) AS t (turn bigint)), 0);
END
$$;
