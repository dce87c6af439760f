-- Opens a batch in the caller's transaction, and returns its id. `then_task` is enqueued when it ends.
-- Like `enqueue`, it runs as the schema's owner. It repeats the rules of `TaskTemplate`.
CREATE OR REPLACE FUNCTION turnwise.open_batch(then_task json DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    template constant text := CASE WHEN json_typeof(then_task) <> 'null' THEN then_task::text END;
    valid turnwise.new_task;
    batch_id bigint;
BEGIN
    IF template IS NOT NULL THEN
        BEGIN
            valid := turnwise.read_task(then_task);
            IF valid.parent IS NOT NULL OR valid.batch IS NOT NULL THEN
                RAISE invalid_parameter_value USING MESSAGE = format('%s: cannot be set on a task that is stored for later',
                    CASE WHEN valid.parent IS NOT NULL THEN 'parent' ELSE 'batch' END);
            -- Escapes are blanked, because `->` fails on \u0000 anywhere in the object.
            ELSIF regexp_replace(valid.metadata, '\\.', '_', 'g')::json -> 'batch' IS NOT NULL THEN
                RAISE invalid_parameter_value USING MESSAGE = 'metadata: cannot have `batch`, which is added when the task is enqueued';
            END IF;
        EXCEPTION WHEN invalid_parameter_value THEN
            RAISE invalid_parameter_value USING MESSAGE = 'then: ' || SQLERRM, COLUMN = 'then';
        END;
    END IF;
    INSERT INTO turnwise.batches (opened_at, then_task) VALUES (turnwise.now(), template) RETURNING id INTO batch_id;
    INSERT INTO turnwise.unended_batches (id) VALUES (batch_id);
    RETURN batch_id;
END
$$;

REVOKE ALL ON FUNCTION turnwise.open_batch FROM PUBLIC;
