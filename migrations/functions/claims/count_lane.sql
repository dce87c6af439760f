CREATE OR REPLACE FUNCTION turnwise.count_between(
    l turnwise.lanes, from_at timestamptz, from_id bigint, to_at timestamptz, to_id bigint, moment timestamptz,
    OUT tasks bigint, OUT first_deadline timestamptz
) LANGUAGE plpgsql AS $$
BEGIN
    -- Two ranges, since a comparison of rows would walk the index to the last task that shares `to_at`.
    SELECT count(*), min(deadline) INTO tasks, first_deadline FROM (
        SELECT deadline FROM turnwise.ready_in_lane(l.queue, l.class_key, l.priority, l.type, l.requires, l.flow, from_at, from_id, moment)
        WHERE from_at < to_at AND available_at < to_at
        UNION ALL
        SELECT deadline FROM turnwise.ready_in_lane(l.queue, l.class_key, l.priority, l.type, l.requires, l.flow, '-infinity', 0, moment)
        WHERE (from_at, from_id) < (to_at, to_id) AND available_at = to_at
          AND id >= CASE WHEN from_at = to_at THEN from_id ELSE 0 END AND id < to_id
    ) AS t;
END
$$;

-- How many ready tasks of a lane stand from one place up to another.
--
-- A worker that lacks a capability needs this for the whole backlog ahead of its task, at every claim.
-- So with `remember`, the count from the lane's head is kept in `lane_counts`, and the next call counts
-- only the difference. A lease takes its task off that count, and a marker within it discards it.
CREATE OR REPLACE FUNCTION turnwise.count_lane(
    l turnwise.lanes, from_at timestamptz, from_id bigint, to_at timestamptz, to_id bigint, moment timestamptz, remember boolean
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    -- The last second is left out, since enqueues that are still open would discard the count.
    settled_at constant timestamptz := least(to_at, moment - interval '1 second');
    settled_id constant bigint := CASE WHEN settled_at = to_at THEN to_id ELSE 0 END;
    kept turnwise.lane_counts;
    gained record;
BEGIN
    IF NOT remember THEN
        RETURN (turnwise.count_between(l, from_at, from_id, to_at, to_id, moment)).tasks;
    END IF;

    SELECT * INTO kept FROM turnwise.lane_counts
    WHERE (queue, class_key, priority, type, requires, flow) = (l.queue, l.class_key, l.priority, l.type, l.requires, l.flow)
      AND valid_until > moment;
    IF NOT FOUND THEN
        kept := ROW(l.head_at, l.head_id, 0, moment + interval '1 hour', l.priority, l.queue, l.class_key, l.type, l.requires, l.flow);
    END IF;
    -- One of these two ranges is empty.
    gained := turnwise.count_between(l, kept.before_at, kept.before_id, settled_at, settled_id, moment);
    kept.tasks := kept.tasks + gained.tasks - (turnwise.count_between(l, settled_at, settled_id, kept.before_at, kept.before_id, moment)).tasks;
    kept.valid_until := least(kept.valid_until, gained.first_deadline);
    kept.before_at := settled_at;
    kept.before_id := settled_id;

    INSERT INTO turnwise.lane_counts VALUES (kept.*)
    ON CONFLICT (queue, class_key, priority, type, requires, flow) DO UPDATE
    SET before_at = kept.before_at, before_id = kept.before_id, tasks = kept.tasks, valid_until = kept.valid_until;

    RETURN kept.tasks + (turnwise.count_between(l, settled_at, settled_id, to_at, to_id, moment)).tasks
        - (turnwise.count_between(l, l.head_at, l.head_id, from_at, from_id, moment)).tasks;
END
$$;
