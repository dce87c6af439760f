-- Enqueues validated tasks, given as one array per field; every surface ends up here.
-- Returns their ids in order, or, having written nothing, the place of one whose parent is unknown.
-- It runs in the caller's transaction, so the planner settings are its own and end with the call.
CREATE OR REPLACE FUNCTION turnwise.insert_tasks(
    queues text[], types text[], payloads text[], priorities smallint[], keys text[],
    weights smallint[], requirements text[], available_ats timestamptz[], delays interval[],
    deadlines timestamptz[], expiries interval[], unique_keys text[], parents bigint[],
    OUT ids bigint[], OUT orphan integer
)
LANGUAGE plpgsql
SET enable_seqscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    moment constant timestamptz := turnwise.now();
    new_ids bigint[];
BEGIN
    IF cardinality(array_remove(parents, NULL)) > 0 THEN
        -- No lock and no foreign key: a claim of the parent must not hold this up.
        SELECT array_agg(coalesce(child.priority, parent.priority) ORDER BY place),
               array_agg(coalesce(child.key, parent.fairness_key) ORDER BY place),
               array_agg(coalesce(child.weight, parent.fairness_weight) ORDER BY place),
               min(place) FILTER (WHERE child.parent IS NOT NULL AND parent.priority IS NULL)
        INTO priorities, keys, weights, orphan
        FROM unnest(parents, priorities, keys, weights)
            WITH ORDINALITY AS child (parent, priority, key, weight, place)
        LEFT JOIN LATERAL (
            SELECT priority, fairness_key, fairness_weight FROM turnwise.tasks WHERE id = child.parent
            UNION ALL
            SELECT priority, fairness_key, fairness_weight FROM turnwise.finished WHERE id = child.parent
            LIMIT 1
        ) AS parent ON true;
        IF orphan IS NOT NULL THEN
            RETURN;
        END IF;
    END IF;

    new_ids := ARRAY(SELECT nextval('turnwise.task_ids') FROM generate_series(1, cardinality(types)));
    ids := new_ids;

    -- A key's holder can finish between the two statements; then the key is free, and we try again.
    WHILE cardinality(array_remove(unique_keys, NULL)) > 0 LOOP
        -- Sorted, so that two batches with the same keys cannot deadlock.
        INSERT INTO turnwise.unique_keys (queue, class_key, unique_key, task_id)
        SELECT new.queue, coalesce(new.key, '__default__'), new.unique_key, new.id
        FROM unnest(queues, keys, unique_keys, new_ids) AS new (queue, key, unique_key, id)
        WHERE new.unique_key IS NOT NULL
        ORDER BY 1, 2, 3, 4
        ON CONFLICT DO NOTHING;

        SELECT array_agg(CASE WHEN new.unique_key IS NULL THEN new.id ELSE (
            SELECT held.task_id FROM turnwise.unique_keys AS held
            WHERE held.queue = new.queue AND held.unique_key = new.unique_key
              AND held.class_key = coalesce(new.key, '__default__')
        ) END ORDER BY new.id)
        INTO ids
        FROM unnest(queues, keys, unique_keys, new_ids) AS new (queue, key, unique_key, id);

        EXIT WHEN array_position(ids, NULL) IS NULL;
    END LOOP;

    WITH inserted AS (
        INSERT INTO turnwise.tasks (
            id, enqueued_at, available_at, deadline, parent, priority, fairness_weight,
            queue, type, fairness_key, class_key, requires, unique_key, payload
        )
        SELECT id, moment, coalesce(available_at, moment + delay, moment),
               coalesce(deadline, moment + expiry), parent, coalesce(priority, 5), coalesce(weight, 1),
               queue, type, key, coalesce(key, '__default__'),
               coalesce(string_to_array(requires, ','), '{}'), unique_key, payload
        FROM unnest(
            new_ids, ids, queues, types, payloads, priorities, keys, weights, requirements,
            available_ats, delays, deadlines, expiries, unique_keys, parents
        ) AS new (
            id, holder, queue, type, payload, priority, key, weight, requires,
            available_at, delay, deadline, expiry, unique_key, parent
        )
        WHERE id = holder
        RETURNING queue, priority, class_key, type, requires, available_at, id
    )
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, available_at, task_id)
    -- The lowest id need not belong to the earliest time: a marker is only a lower bound.
    SELECT queue, priority, class_key, type, requires, min(available_at), min(id)
    FROM inserted
    GROUP BY queue, priority, class_key, type, requires;

    PERFORM turnwise.announce('ready:' || queue) FROM (SELECT DISTINCT unnest(queues)) AS touched (queue);
END
$$;
