-- Stores validated tasks, given as one array per field. An array may be NULL if no task sets its field.
--
-- Returns the tasks' ids in order, and the ascending places, from 1, of those whose unique key was taken.
-- If a parent is unknown, it writes nothing, and returns the place of that task as `orphan`.
--
-- It runs in the caller's transaction, so the planner settings are its own and end with the call.
CREATE OR REPLACE FUNCTION turnwise.add_tasks(
    queues text[], types text[], payloads text[], priorities smallint[], keys text[],
    weights smallint[], requirements text[], available_ats timestamptz[], delays interval[],
    deadlines timestamptz[], expiries interval[], unique_keys text[], parents bigint[],
    OUT ids bigint[], OUT duplicates integer[], OUT orphan integer
)
LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_sort = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    moment constant timestamptz := turnwise.now();
    new_ids bigint[];
    may_notify boolean;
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

    -- Under the collation "C", only A to Z are folded. Most keys have none, and need no query.
    IF array_to_string(keys, '') COLLATE "C" ~ '[A-Z]' THEN
        IF (SELECT fold_keys FROM turnwise.deployment WHERE singleton) THEN
            keys := ARRAY(SELECT lower(keys[i] COLLATE "C") FROM generate_series(1, cardinality(keys)) AS i);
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

        SELECT array_agg(holder.id ORDER BY place), array_agg(place ORDER BY place) FILTER (WHERE holder.id <> new.id)
        INTO ids, duplicates
        FROM unnest(queues, keys, unique_keys, new_ids) WITH ORDINALITY AS new (queue, key, unique_key, id, place)
        CROSS JOIN LATERAL (
            -- Under REPEATABLE READ, a holder that has ended since the snapshot still shows beside ours.
            SELECT CASE WHEN new.unique_key IS NULL THEN new.id ELSE max(held.task_id) END AS id
            FROM turnwise.unique_keys AS held
            WHERE held.queue = new.queue AND held.unique_key = new.unique_key
              AND held.class_key = coalesce(new.key, '__default__')
        ) AS holder;

        EXIT WHEN array_position(ids, NULL) IS NULL;
    END LOOP;

    SELECT notify INTO may_notify FROM turnwise.deployment WHERE singleton;

    -- PL/pgSQL holds its arrays unpacked, so a subscript is cheap. `unnest` would copy each column.
    WITH inserted AS (
        INSERT INTO turnwise.tasks (
            id, enqueued_at, available_at, deadline,
            parent, priority, fairness_weight, queue, type, fairness_key,
            class_key, requires, unique_key, payload
        ) SELECT
            ids[i], moment, coalesce(available_ats[i], moment + delays[i], moment), coalesce(deadlines[i], moment + expiries[i]),
            parents[i], coalesce(priorities[i], 5), coalesce(weights[i], 1), queues[i], types[i], keys[i],
            coalesce(keys[i], '__default__'), coalesce(string_to_array(requirements[i], ','), '{}'), unique_keys[i], payloads[i]
        FROM generate_series(1, cardinality(ids)) AS i
        WHERE ids[i] = new_ids[i]
        RETURNING queue, priority, class_key, type, requires, available_at, id
    ), lanes AS (
        -- The lowest id need not belong to the earliest time: a marker is only a lower bound.
        SELECT queue, priority, class_key, type, requires, min(available_at) AS available_at, min(id) AS task_id
        FROM inserted GROUP BY queue, priority, class_key, type, requires
    )
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, available_at, task_id, announce)
    -- One marker announces each queue, so that the trigger does not run for every tenant.
    SELECT *, may_notify AND task_id IN (SELECT min(task_id) FROM lanes GROUP BY queue) FROM lanes
    -- A burst is folded in the order in which it was written.
    ORDER BY task_id;
END
$$;

REVOKE ALL ON FUNCTION turnwise.add_tasks FROM PUBLIC;
