-- Bugs that a queue could have, for the checker to find.

-- First, as the running hosts do, or this could deadlock with them.
LOCK TABLE turnwise.tasks IN SHARE ROW EXCLUSIVE MODE;

CREATE FUNCTION public.drop_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

CREATE TRIGGER lose_park_events BEFORE INSERT ON turnwise.unpublished_events
FOR EACH ROW WHEN (NEW.kind = 'parked') EXECUTE FUNCTION public.drop_row();

-- Some leases leave no trace, like those of a commit that a crash came before.
CREATE TRIGGER forget_leases BEFORE INSERT ON public.audit
FOR EACH ROW WHEN (NEW.is_start AND NEW.task % 10 = 0) EXECUTE FUNCTION public.drop_row();

-- A task that is claimed again keeps its execution id, so the earlier holder's word still counts.
-- Only the HTTP clients' tasks: `work` relies on ids that differ, and would just fall over. And only
-- half of those, since a host hands out no lease whose id it did not choose, and the run needs sleepers to wake.
CREATE FUNCTION public.reuse_execution() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.execution_id := coalesce(OLD.execution_id, NEW.execution_id);
    RETURN NEW;
END $$;

CREATE TRIGGER reuse_execution BEFORE UPDATE ON turnwise.tasks
FOR EACH ROW WHEN (NEW.requires <> '{}' AND NEW.id % 2 = 0) EXECUTE FUNCTION public.reuse_execution();

-- Ordered tasks go straight into line, and every `then` and tick is taken for the same one.
CREATE FUNCTION public.muddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.gated := false;
    NEW.metadata := '{"batch": {"id": 1}, "schedule": {"tick": "2000-01-01T00:00:00Z"}}';
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, available_at, task_id)
    VALUES (NEW.queue, NEW.priority, NEW.class_key, NEW.type, NEW.requires, NEW.flow, NEW.available_at, NEW.id);
    RETURN NEW;
END $$;

CREATE TRIGGER muddle BEFORE INSERT ON turnwise.tasks
FOR EACH ROW WHEN (NEW.ordered OR NEW.type IN ('then', 'tick')) EXECUTE FUNCTION public.muddle();

-- Each enqueue loses a ready task, and takes a task away from its worker.
CREATE FUNCTION public.mislay_tasks() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM turnwise.tasks
    WHERE id = (SELECT id FROM turnwise.tasks WHERE state = 'ready' AND flow = '' AND batch IS NULL LIMIT 1 FOR UPDATE SKIP LOCKED);
    WITH taken AS (
        UPDATE turnwise.tasks SET state = 'ready', lease_expires_at = NULL
        WHERE id = (SELECT id FROM turnwise.tasks WHERE state = 'leased' AND flow = '' AND type = 'plain' LIMIT 1 FOR UPDATE SKIP LOCKED)
        RETURNING *
    ), marked AS (
        -- Or no claim would find it again, and the run would only stall.
        INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, available_at, task_id, announce)
        SELECT queue, priority, class_key, type, requires, flow, available_at, id, true FROM taken
    )
    INSERT INTO turnwise.reports (at, queue, priority, class_key, running_change, executions, failures, run_us)
    SELECT now(), queue, priority, class_key, -1, 0, 0, 0 FROM taken;
    RETURN NULL;
END $$;

CREATE TRIGGER mislay_tasks AFTER INSERT ON turnwise.tasks
FOR EACH STATEMENT EXECUTE FUNCTION public.mislay_tasks();
