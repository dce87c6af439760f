-- A `new_task` from its fields, of which the last may be left out. A host that spelt out the row itself
-- would fail as soon as a later release added a field. The planner inlines this.
CREATE OR REPLACE FUNCTION turnwise.make_task(
    queue text, type text, payload text, priority smallint = NULL, key text = NULL, weight smallint = NULL,
    requires text = NULL, available_at timestamptz = NULL, delay interval = NULL, deadline timestamptz = NULL,
    expires_in interval = NULL, unique_key text = NULL, parent bigint = NULL, flow text = NULL, ordered boolean = NULL,
    batch bigint = NULL, metadata text = NULL, max_attempts integer = NULL, timeout interval = NULL,
    replaces boolean = NULL, unique_for interval = NULL
) RETURNS turnwise.new_task LANGUAGE sql IMMUTABLE AS $$
    SELECT ROW(
        queue, type, payload, priority, key, weight, requires, available_at, delay, deadline, expires_in, unique_key,
        parent, flow, ordered, batch, metadata, max_attempts, timeout, replaces, unique_for
    )::turnwise.new_task
$$;

-- Stores one validated task. If it refuses the task, it returns no id, and the field as `refused_field`.
--
-- The statements of add_tasks take longer to set up than one task takes to write. So the usual task
-- is written here, and only a child, a member of a batch or a duplicate is passed on.
CREATE OR REPLACE FUNCTION turnwise.add_task(
    task turnwise.new_task, OUT id bigint, OUT duplicate boolean, OUT replaced bigint[], OUT refused_field text
) LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := turnwise.now();
    priority constant smallint := coalesce(task.priority, 5);
    class_key text := coalesce(task.key, '__default__');
    requires constant text[] := coalesce(string_to_array(task.requires, ','), '{}');
    available_at constant timestamptz := coalesce(task.available_at, moment + task.delay, moment);
    may_be_refused constant boolean := task.parent IS NOT NULL OR task.batch IS NOT NULL;
BEGIN
    -- Under the collation "C", only A to Z are folded. Most keys have none, and need no query.
    IF task.key <> lower(task.key COLLATE "C") THEN
        IF (SELECT fold_keys FROM turnwise.deployment WHERE singleton) THEN
            task.key := lower(task.key COLLATE "C");
            class_key := task.key;
        END IF;
    END IF;

    -- Such a task takes its id in add_tasks, so that none is skipped.
    id := CASE WHEN NOT may_be_refused THEN nextval('turnwise.task_ids') END;
    duplicate := false;
    IF task.unique_key IS NOT NULL AND NOT may_be_refused THEN
        INSERT INTO turnwise.unique_keys (queue, class_key, unique_key, task_id, taken_until)
        VALUES (task.queue, class_key, task.unique_key, id, moment + task.unique_for) ON CONFLICT DO NOTHING;
        duplicate := NOT FOUND;
    END IF;
    IF duplicate OR may_be_refused THEN
        SELECT added.ids[1], added.duplicates IS NOT NULL, added.replaced, added.refused_field INTO id, duplicate, replaced, refused_field
        FROM turnwise.add_task_rows(ARRAY[task]) AS added;
        RETURN;
    END IF;

    INSERT INTO turnwise.tasks (
        id, enqueued_at, available_at, deadline, priority, fairness_weight,
        queue, type, fairness_key, class_key, requires, unique_key, payload,
        flow, ordered, gated, metadata, max_attempts, timeout
    ) VALUES (
        id, moment, available_at, coalesce(task.deadline, moment + task.expires_in), priority, coalesce(task.weight, 1),
        task.queue, task.type, task.key, class_key, requires, task.unique_key, task.payload,
        coalesce(task.flow, ''), task.ordered IS TRUE, task.ordered IS TRUE, task.metadata, task.max_attempts, task.timeout
    );
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, ordered, available_at, task_id, announce)
    SELECT task.queue, priority, class_key, task.type, requires, coalesce(task.flow, ''), task.ordered IS TRUE, available_at, id, notify
    FROM turnwise.deployment WHERE singleton;
END
$$;

REVOKE ALL ON FUNCTION turnwise.add_task FROM PUBLIC;
