-- Lowers a queue's bounds to take in classes that have just been written.
CREATE OR REPLACE FUNCTION turnwise.note_classes(INOUT q turnwise.queues, written turnwise.classes[])
LANGUAGE plpgsql AS $$
DECLARE
    c turnwise.classes;
BEGIN
    FOREACH c IN ARRAY coalesce(written, '{}') LOOP
        IF c.priority <> ALL (q.tiers) THEN
            q.tiers := ARRAY(SELECT unnest(q.tiers || c.priority) ORDER BY 1);
        END IF;
        IF c.awake AND c.held_until IS NULL THEN
            q.lowest_passes[c.priority + 1] := least(q.lowest_passes[c.priority + 1], c.pass);
            IF ((q.due_ats[c.priority + 1], q.due_ids[c.priority + 1]) <= (c.due_at, c.due_id)) IS NOT TRUE THEN
                q.due_ats[c.priority + 1] := c.due_at;
                q.due_ids[c.priority + 1] := c.due_id;
            END IF;
        ELSE
            q.wake_at := least(q.wake_at, c.held_until, CASE WHEN NOT c.awake THEN c.due_at END);
        END IF;
    END LOOP;
END
$$;

-- Takes keys' classes out of line, each `until` a time, or with null until something frees it.
CREATE OR REPLACE FUNCTION turnwise.hold_keys(INOUT q turnwise.queues, holds jsonb)
LANGUAGE plpgsql AS $$
BEGIN
    WITH held AS MATERIALIZED (
        SELECT c.address, coalesce(h.until, 'infinity') AS until
        FROM jsonb_to_recordset(holds) AS h (key text, until timestamptz), unnest(q.tiers) AS tier, turnwise.find_class(q.queue, h.key, tier) AS c
        WHERE c.held_until IS NULL
    ), updated AS (
        UPDATE turnwise.classes AS c SET held_until = h.until, version = DEFAULT FROM held AS h WHERE c.ctid = h.address
    )
    SELECT least(q.wake_at, min(until)) INTO q.wake_at FROM held;
END
$$;

-- Puts held classes back in line. The next claim that finds one without room holds it again.
CREATE OR REPLACE FUNCTION turnwise.end_holds(INOUT q turnwise.queues, addresses tid[])
LANGUAGE plpgsql AS $$
DECLARE
    written turnwise.classes[];
BEGIN
    IF cardinality(addresses) > 0 THEN
        WITH freed AS (
            UPDATE turnwise.classes AS c SET held_until = NULL, version = DEFAULT WHERE ctid = ANY (addresses) RETURNING c
        )
        SELECT array_agg(c) INTO written FROM freed;
        q := turnwise.note_classes(q, written);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION turnwise.save_queue(q turnwise.queues) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE turnwise.queues
    SET virtual_times = q.virtual_times, turns = q.turns, head_ats = q.head_ats, head_ids = q.head_ids,
        lowest_passes = q.lowest_passes, due_ats = q.due_ats, due_ids = q.due_ids, wake_at = q.wake_at, tiers = q.tiers,
        marker_writers = q.marker_writers, report_writers = q.report_writers,
        arrivals = q.arrivals, behind = q.behind, in_burst = q.in_burst, claimed_at = q.claimed_at,
        young_starts = q.young_starts, reserved = q.reserved, rescue_pause = q.rescue_pause, running_by_type = q.running_by_type,
        flow_turns = q.flow_turns, counts_flows = q.counts_flows,
        tidied_priority = q.tidied_priority, tidied_class_key = q.tidied_class_key, tidied_at = q.tidied_at
    WHERE ctid = (SELECT address FROM turnwise.find_queue(q.queue));
END
$$;
