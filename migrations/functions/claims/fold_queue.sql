-- Applies what has happened since the queue's lock was last held, and returns the queue's row: all
-- nulls for a queue that nobody uses. Every function that takes a queue needs that lock.
--
-- Each step takes one page. If more is left the queue is `behind`, and the caller commits and calls
-- again. But where catching up would take seconds, as with 200,000 new keys, the queue is `in_burst`:
-- claims go on with what is folded, each call takes only `burst_size`, and upkeep does the rest.
--
-- `by_age` says which order the caller will read in, and so which lower bounds are worth raising.
CREATE OR REPLACE FUNCTION turnwise.fold_queue(
    queue_name text, moment timestamptz, by_age boolean, with_reports boolean, burst_size integer, claiming boolean
) RETURNS turnwise.queues LANGUAGE plpgsql AS $$
DECLARE
    q turnwise.queues := (SELECT found.stored FROM turnwise.find_queue(queue_name) AS found);
    stored turnwise.queues;
    page_size integer;
BEGIN
    IF q.queue IS NULL THEN
        INSERT INTO turnwise.queues (queue, reviewed_revision, review_at)
        SELECT queue_name, revision, CASE
            WHEN EXISTS (SELECT FROM turnwise.limit_settings WHERE queue IN ('', queue_name))
                OR EXISTS (SELECT FROM turnwise.key_settings WHERE field = 'flow_max_running' AND queue IN ('', queue_name)) THEN moment
            ELSE (SELECT min(expires_at) FROM turnwise.key_changes WHERE expires_at > moment)
        END
        FROM turnwise.deployment
        WHERE singleton AND (
            EXISTS (SELECT FROM turnwise.markers WHERE queue = queue_name) OR EXISTS (SELECT FROM turnwise.reports WHERE queue = queue_name)
        )
        RETURNING * INTO q;
        IF NOT FOUND THEN
            RETURN q;
        END IF;
    END IF;
    stored := q;
    page_size := CASE WHEN q.in_burst THEN burst_size ELSE 10000 END;
    q.behind := false;
    q.in_burst := false;

    q := turnwise.fold_markers(q, moment, page_size, burst_size);
    IF q.wake_at <= moment THEN
        q := turnwise.wake_classes(q, moment, page_size, burst_size);
    END IF;
    IF with_reports OR q.counts_flows OR q.governors <> '{}' THEN
        q := turnwise.fold_reports(q, moment);
    END IF;

    IF by_age THEN
        SELECT array_agg(t.available_at), array_agg(t.id), array_agg(c.due_at), array_agg(c.due_id)
        INTO q.head_ats, q.head_ids, q.due_ats, q.due_ids
        FROM generate_series(0, 9) AS tier LEFT JOIN LATERAL (
            SELECT available_at, id FROM turnwise.ready_in_tier(queue_name, tier::smallint, q.head_ats[tier + 1], q.head_ids[tier + 1], moment)
            WHERE q.head_ids[tier + 1] IS NOT NULL ORDER BY available_at, id LIMIT 1
        ) AS t ON true LEFT JOIN LATERAL (
            SELECT due_at, due_id FROM turnwise.classes
            WHERE q.due_ids[tier + 1] IS NOT NULL AND awake AND held_until IS NULL AND queue = queue_name AND priority = tier::smallint
              AND (due_at, due_id) >= (q.due_ats[tier + 1], q.due_ids[tier + 1])
            ORDER BY due_at, due_id LIMIT 1
        ) AS c ON true;
    ELSE
        q.lowest_passes := ARRAY(
            SELECT (
                SELECT pass FROM turnwise.classes
                WHERE awake AND held_until IS NULL AND queue = queue_name AND priority = tier::smallint AND pass >= q.lowest_passes[tier + 1]
                ORDER BY pass, turn LIMIT 1
            ) FROM generate_series(0, 9) AS tier
        );
    END IF;

    -- For the watchdog: a key is not stalled while no worker asks for tasks.
    IF claiming AND (q.claimed_at > moment - interval '1 second') IS NOT TRUE AND (
        q.wake_at IS NOT NULL OR array_remove(CASE WHEN by_age THEN q.head_ids ELSE q.lowest_passes END, NULL) <> '{}'
    ) THEN
        q.claimed_at := moment;
    END IF;

    -- An idle claim writes nothing.
    IF q IS DISTINCT FROM stored THEN
        PERFORM turnwise.save_queue(q);
    END IF;
    RETURN q;
END
$$;
