-- Records every change to a task, in the transaction that makes it and unknown to the engine.
-- A change gets its number before it commits, and whatever depends on it gets a later one.
CREATE TABLE public.audit (
    number       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at           timestamptz NOT NULL DEFAULT clock_timestamp(),
    task         bigint NOT NULL,
    queue        text NOT NULL,
    key          text NOT NULL,
    state        text NOT NULL,
    execution    uuid,
    attempt      integer NOT NULL,
    leased_until timestamptz,
    outcome      text,
    is_start     boolean NOT NULL,
    type         text NOT NULL,
    flow         text NOT NULL,
    ordered      boolean NOT NULL,
    batch        bigint,
    metadata     text
);

CREATE FUNCTION public.audit() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    task turnwise.tasks := CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
BEGIN
    INSERT INTO public.audit (task, queue, key, state, execution, attempt, leased_until, outcome, is_start, type, flow, ordered, batch, metadata)
    VALUES (task.id, task.queue, task.class_key, CASE TG_OP WHEN 'DELETE' THEN 'deleted' ELSE task.state::text END,
            task.execution_id, task.attempts, task.lease_expires_at, task.outcome,
            TG_OP = 'UPDATE' AND NEW.state = 'leased' AND OLD.state <> 'leased', task.type, task.flow, task.ordered, task.batch, task.metadata);
    RETURN NULL;
END $$;

CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON turnwise.tasks
FOR EACH ROW EXECUTE FUNCTION public.audit();
