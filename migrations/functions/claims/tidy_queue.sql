-- Folds what is pending, and walks the next `page_size` classes if a walk is due. The walk moves heads
-- past the tasks that claims by age, cancels and deadlines took, and removes classes idle for `idle`.
--
-- `more` says that the next call should not wait, and `walked` that a walk has just reached the end.
CREATE OR REPLACE FUNCTION turnwise.tidy_queue(
    queue_name text, every interval, idle interval, page_size integer, OUT more boolean, OUT walked boolean
) LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := turnwise.exact_time();
    q turnwise.queues := turnwise.fold_queue(queue_name, moment, by_age => true, with_reports => true, burst_size => 2000, claiming => false);
    page record;
BEGIN
    more := (q.behind OR q.in_burst) IS TRUE;
    walked := false;
    IF more OR (q.tidied_at <= moment - every) IS NOT TRUE THEN
        RETURN;
    END IF;

    WITH listed AS MATERIALIZED (
        SELECT *, row_number() OVER () AS place FROM (
            SELECT ctid AS address, * FROM turnwise.classes
            WHERE queue = queue_name AND (class_key, priority) > (q.tidied_class_key, q.tidied_priority)
            ORDER BY class_key, priority LIMIT page_size
        ) AS c
    ), forgotten AS (
        DELETE FROM turnwise.classes
        WHERE ctid = ANY (ARRAY(SELECT address FROM listed WHERE idle_since <= moment - idle AND running = 0))
        RETURNING 1
    ), stale AS MATERIALIZED (
        SELECT c.address AS class, c.place, l.address, l.head_at AS from_at, l.head_id AS from_id
        FROM listed AS c CROSS JOIN LATERAL (
            SELECT * FROM turnwise.lanes_of_class(queue_name, c.class_key, c.priority, c.due_at, c.due_id)
            ORDER BY head_at, head_id LIMIT CASE WHEN c.place = 1 THEN 2000 ELSE 20 END
        ) AS l
        WHERE l.head_id IS DISTINCT FROM (
            SELECT id FROM turnwise.ready_in_lane(queue_name, c.class_key, c.priority, l.type, l.requires, l.flow, l.head_at, l.head_id, moment)
            ORDER BY available_at, id LIMIT 1
        )
    )
    SELECT (SELECT coalesce(jsonb_agg(stale), '[]') FROM stale) AS lanes,
           (SELECT coalesce(jsonb_agg(DISTINCT jsonb_build_object('address', class)), '[]') FROM stale) AS classes,
           (SELECT count(*) FROM forgotten) AS forgotten,
           coalesce(crowded.class_key, (SELECT class_key FROM listed WHERE place = page_size)) AS last_key,
           coalesce(crowded.priority - 1, (SELECT priority FROM listed WHERE place = page_size)) AS last_priority,
           crowded.class_key IS NOT NULL AS is_crowded
    -- Claims by age leave a lane behind for each flow. The next page begins with a class that has many.
    FROM (SELECT) AS one LEFT JOIN listed AS crowded ON crowded.place = (
        SELECT min(place) FROM (SELECT place FROM stale GROUP BY place HAVING count(*) >= CASE WHEN place = 1 THEN 500 ELSE 10 END) AS many
    )
    INTO page;

    q := turnwise.settle_classes(q, moment, page.lanes, page.classes, '[]');
    more := page.is_crowded OR page.forgotten + jsonb_array_length(page.classes) > page_size / 2;
    walked := page.last_key IS NULL;
    q.tidied_class_key := coalesce(page.last_key, '');
    q.tidied_priority := coalesce(page.last_priority, -1);
    IF walked THEN
        q.tidied_at := moment;
        -- The next fold looks at every writer, in case the schema has moved to another server.
        q.marker_writers := '{0}';
        q.report_writers := '{0}';
    END IF;
    PERFORM turnwise.save_queue(q);

    IF walked THEN
        DELETE FROM turnwise.rate_buckets WHERE queue = queue_name AND full_at <= moment;
        DELETE FROM turnwise.activity WHERE queue = queue_name AND minute < moment - interval '1 hour';
        DELETE FROM turnwise.lane_counts WHERE queue = queue_name AND valid_until <= moment;
        DELETE FROM turnwise.rulings WHERE queue = queue_name AND (lapses_at <= moment OR governor <> ALL (q.governors));
        DELETE FROM turnwise.queues WHERE queue = queue_name AND governors = '{}'
          AND NOT EXISTS (SELECT FROM turnwise.stalls WHERE queue = queue_name)
          AND NOT EXISTS (SELECT FROM turnwise.classes WHERE queue = queue_name)
          AND NOT EXISTS (SELECT FROM turnwise.rate_buckets WHERE queue = queue_name)
          AND NOT EXISTS (SELECT FROM turnwise.activity WHERE queue = queue_name)
          AND NOT EXISTS (SELECT FROM turnwise.lane_counts WHERE queue = queue_name);
    END IF;
END
$$;
