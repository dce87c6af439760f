-- Stores one validated task, and returns no id if its parent is unknown.
--
-- The statements of add_tasks take longer to set up than one task takes to write. So the usual task
-- is written here, and only a child or a duplicate is passed on.
CREATE OR REPLACE FUNCTION turnwise.add_task(task turnwise.new_task, OUT id bigint, OUT duplicate boolean)
LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := turnwise.now();
    priority constant smallint := coalesce(task.priority, 5);
    class_key text := coalesce(task.key, '__default__');
    requires constant text[] := coalesce(string_to_array(task.requires, ','), '{}');
    available_at constant timestamptz := coalesce(task.available_at, moment + task.delay, moment);
BEGIN
    -- Under the collation "C", only A to Z are folded. Most keys have none, and need no query.
    IF task.key <> lower(task.key COLLATE "C") THEN
        IF (SELECT fold_keys FROM turnwise.deployment WHERE singleton) THEN
            task.key := lower(task.key COLLATE "C");
            class_key := task.key;
        END IF;
    END IF;

    -- A child takes its id in add_tasks, so that none is skipped.
    id := CASE WHEN task.parent IS NULL THEN nextval('turnwise.task_ids') END;
    duplicate := false;
    IF task.unique_key IS NOT NULL AND task.parent IS NULL THEN
        INSERT INTO turnwise.unique_keys (queue, class_key, unique_key, task_id)
        VALUES (task.queue, class_key, task.unique_key, id) ON CONFLICT DO NOTHING;
        duplicate := NOT FOUND;
    END IF;
    IF duplicate OR task.parent IS NOT NULL THEN
        SELECT ids[1], duplicates IS NOT NULL INTO id, duplicate FROM turnwise.add_tasks(
            ARRAY[task.queue], ARRAY[task.type], ARRAY[task.payload], ARRAY[task.priority], ARRAY[task.key],
            ARRAY[task.weight], ARRAY[task.requires], ARRAY[task.available_at], ARRAY[task.delay],
            ARRAY[task.deadline], ARRAY[task.expires_in], ARRAY[task.unique_key], ARRAY[task.parent]
        );
        RETURN;
    END IF;

    INSERT INTO turnwise.tasks (
        id, enqueued_at, available_at, deadline, priority, fairness_weight,
        queue, type, fairness_key, class_key, requires, unique_key, payload
    ) VALUES (
        id, moment, available_at, coalesce(task.deadline, moment + task.expires_in), priority, coalesce(task.weight, 1),
        task.queue, task.type, task.key, class_key, requires, task.unique_key, task.payload
    );
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, available_at, task_id, announce)
    SELECT task.queue, priority, class_key, task.type, requires, available_at, id, notify
    FROM turnwise.deployment WHERE singleton;
END
$$;

REVOKE ALL ON FUNCTION turnwise.add_task FROM PUBLIC;
