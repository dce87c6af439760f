-- Wakes up to `page_size` classes whose first task has come due, and ends as many holds.
CREATE OR REPLACE FUNCTION turnwise.wake_classes(
    INOUT q turnwise.queues, moment timestamptz, page_size integer, burst_size integer
) LANGUAGE plpgsql AS $$
DECLARE
    since constant timestamptz := q.wake_at;
    page tid[];
    woken turnwise.classes[];
BEGIN
    page := ARRAY(
        SELECT ctid FROM turnwise.classes WHERE queue = q.queue AND held_until BETWEEN since AND moment
        ORDER BY held_until LIMIT page_size
    );
    IF cardinality(page) = page_size THEN
        q.in_burst := true;
        page := page[:burst_size];
    END IF;
    q := turnwise.end_holds(q, page);

    page := ARRAY(
        SELECT address FROM unnest(q.tiers) AS tier CROSS JOIN LATERAL (
            SELECT ctid AS address FROM turnwise.classes
            WHERE NOT awake AND queue = q.queue AND priority = tier AND due_at BETWEEN since AND moment
            ORDER BY due_at, due_id OFFSET 0
        ) AS c LIMIT page_size
    );
    IF cardinality(page) = page_size THEN
        q.in_burst := true;
        page := page[:burst_size];
    END IF;
    q.turns := q.turns + cardinality(page);

    -- Those woken together go oldest first, and ahead of all that were woken or served before.
    WITH updated AS (
        UPDATE turnwise.classes AS c
        SET awake = true, pass = greatest(pass, q.virtual_times[priority + 1]), turn = place - q.turns - 1, version = DEFAULT
        FROM unnest(page) WITH ORDINALITY AS due (address, place) WHERE c.ctid = due.address RETURNING c
    )
    SELECT array_agg(c) INTO woken FROM updated;
    q := turnwise.note_classes(q, woken);
    IF turnwise.governors_of(q) <> '{}' AND woken IS NOT NULL THEN
        INSERT INTO turnwise.usage_log (queue, entries)
        SELECT q.queue, array_agg(ROW(class_key, '', '', 0, 0, 0, 0, 0)::turnwise.usage_entry) FROM unnest(woken);
    END IF;

    q.wake_at := least(
        (SELECT held_until FROM turnwise.classes WHERE queue = q.queue AND held_until >= since ORDER BY held_until LIMIT 1),
        (SELECT min(due_at) FROM unnest(q.tiers) AS tier CROSS JOIN LATERAL (
            SELECT due_at FROM turnwise.classes WHERE NOT awake AND queue = q.queue AND priority = tier AND due_at >= since
            ORDER BY due_at, due_id LIMIT 1
        ) AS c)
    );
END
$$;
