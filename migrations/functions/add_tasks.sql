-- Stores validated tasks, given as one array per field. An array may be NULL if no task sets its field.
--
-- Returns the tasks' ids in order, and the ascending places, from 1, of those whose unique key was taken.
-- `replaced` has the ascending ids of the twins that those have rewritten.
-- If a task's parent is unknown or its batch is not open, it writes nothing, and returns the place of that
-- task as `refused`, with `parent` or `batch` as `refused_field`.
--
-- It runs in the caller's transaction, so the planner settings are its own and end with the call.
CREATE OR REPLACE FUNCTION turnwise.add_tasks(
    queues text[], types text[], payloads text[], priorities smallint[], keys text[],
    weights smallint[], requirements text[], available_ats timestamptz[], delays interval[],
    deadlines timestamptz[], expiries interval[], unique_keys text[], parents bigint[],
    flows text[] = NULL, ordereds boolean[] = NULL, batches bigint[] = NULL, metadatas text[] = NULL,
    attempt_limits integer[] = NULL, timeouts interval[] = NULL, replaces boolean[] = NULL, unique_fors interval[] = NULL,
    OUT ids bigint[], OUT duplicates integer[], OUT replaced bigint[], OUT refused integer, OUT refused_field text
)
LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_sort = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    moment constant timestamptz := turnwise.now();
    has_members constant boolean := cardinality(array_remove(batches, NULL)) > 0;
    new_ids bigint[];
    twins bigint[];
    may_notify boolean;
BEGIN
    IF cardinality(array_remove(parents, NULL)) > 0 THEN
        -- No lock and no foreign key: a claim of the parent must not hold this up.
        SELECT array_agg(coalesce(child.priority, parent.priority) ORDER BY place),
               array_agg(coalesce(child.key, parent.fairness_key) ORDER BY place),
               array_agg(coalesce(child.weight, parent.fairness_weight) ORDER BY place),
               min(place) FILTER (WHERE child.parent IS NOT NULL AND parent.priority IS NULL)
        INTO priorities, keys, weights, refused
        FROM unnest(parents, priorities, keys, weights)
            WITH ORDINALITY AS child (parent, priority, key, weight, place)
        LEFT JOIN LATERAL (
            SELECT priority, fairness_key, fairness_weight FROM turnwise.tasks WHERE id = child.parent
            UNION ALL
            SELECT priority, fairness_key, fairness_weight FROM turnwise.finished WHERE id = child.parent
            LIMIT 1
        ) AS parent ON true;
        IF refused IS NOT NULL THEN
            refused_field := 'parent';
            RETURN;
        END IF;
    END IF;
    IF has_members THEN
        refused := turnwise.refused_member(batches, parents);
        IF refused IS NOT NULL THEN
            refused_field := 'batch';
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

    IF cardinality(array_remove(unique_keys, NULL)) > 0 THEN
        SELECT * INTO ids, duplicates, twins FROM turnwise.take_unique_keys(queues, keys, unique_keys, unique_fors, replaces, new_ids);
    END IF;

    SELECT notify INTO may_notify FROM turnwise.deployment WHERE singleton;

    -- PL/pgSQL holds its arrays unpacked, so a subscript is cheap. `unnest` would copy each column.
    WITH inserted AS (
        INSERT INTO turnwise.tasks (
            id, enqueued_at, available_at, deadline,
            parent, priority, fairness_weight, queue, type, fairness_key,
            class_key, requires, unique_key, payload,
            flow, ordered, gated, behind, batch, metadata, max_attempts, timeout
        ) SELECT
            ids[i], moment, coalesce(available_ats[i], moment + delays[i], moment), coalesce(deadlines[i], moment + expiries[i]),
            parents[i], coalesce(priorities[i], 5), coalesce(weights[i], 1), queues[i], types[i], keys[i],
            coalesce(keys[i], '__default__'), coalesce(string_to_array(requirements[i], ','), '{}'), unique_keys[i], payloads[i],
            coalesce(flows[i], ''), ordereds[i] IS TRUE, ordereds[i] IS TRUE, twins[i], batches[i], metadatas[i], attempt_limits[i], timeouts[i]
        FROM generate_series(1, cardinality(ids)) AS i
        WHERE ids[i] = new_ids[i]
        RETURNING queue, priority, class_key, type, requires, flow, ordered, available_at, id
    ), lanes AS (
        -- The lowest id need not belong to the earliest time: a marker is only a lower bound.
        SELECT queue, priority, class_key, type, requires, flow, ordered, min(available_at) AS available_at, min(id) AS task_id
        FROM inserted GROUP BY queue, priority, class_key, type, requires, flow, ordered
    )
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, ordered, available_at, task_id, announce)
    -- One marker announces each queue, so that the trigger does not run for every tenant.
    SELECT *, may_notify AND task_id IN (SELECT min(task_id) FROM lanes GROUP BY queue) FROM lanes
    -- A burst is folded in the order in which it was written.
    ORDER BY task_id;

    IF has_members THEN
        INSERT INTO turnwise.batch_notes (batch, total)
        SELECT batches[i], count(*) FROM generate_series(1, cardinality(ids)) AS i
        WHERE ids[i] = new_ids[i] AND batches[i] IS NOT NULL GROUP BY 1;
    END IF;
    IF duplicates IS NOT NULL AND true = ANY (replaces) THEN
        replaced := turnwise.replace_twins(
            ARRAY(SELECT i FROM unnest(duplicates) AS i WHERE replaces[i]),
            ids, payloads, metadatas, available_ats, delays, deadlines, expiries
        );
    END IF;
END
$$;

-- The same, for tasks that are given as rows.
CREATE OR REPLACE FUNCTION turnwise.add_task_rows(
    tasks turnwise.new_task[], OUT ids bigint[], OUT duplicates integer[], OUT replaced bigint[], OUT refused integer, OUT refused_field text
) LANGUAGE plpgsql AS $$
BEGIN
    SELECT (added).* INTO ids, duplicates, replaced, refused, refused_field FROM (
        SELECT turnwise.add_tasks(
            array_agg(queue), array_agg(type), array_agg(payload), array_agg(priority), array_agg(key),
            array_agg(weight), array_agg(requires), array_agg(available_at), array_agg(delay),
            array_agg(deadline), array_agg(expires_in), array_agg(unique_key), array_agg(parent),
            array_agg(flow), array_agg(ordered), array_agg(batch), array_agg(metadata),
            array_agg(max_attempts), array_agg(timeout), array_agg(replaces), array_agg(unique_for)
        ) AS added FROM unnest(tasks) OFFSET 0
    ) AS once;
END
$$;

-- Why one of the two refused `task`, in the words of host/store/enqueue.rs.
CREATE OR REPLACE FUNCTION turnwise.explain_refusal(task turnwise.new_task, field text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE field
        WHEN 'parent' THEN format('parent: must be the id of a task that is still stored, got `%s`', task.parent)
        WHEN 'batch' THEN format('batch: must be the id of an open batch, got `%s`', task.batch)
    END
$$;

REVOKE ALL ON FUNCTION turnwise.add_tasks, turnwise.add_task_rows FROM PUBLIC;
