-- Enqueues an array of tasks in the caller's transaction, all or none, and returns their ids in order.
-- Like `enqueue`, it runs as the schema's owner.
CREATE OR REPLACE FUNCTION turnwise.enqueue_all(tasks json) RETURNS bigint[]
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    given json;
    valid turnwise.new_task[] := '{}';
    added record;
    field text;
BEGIN
    IF json_typeof(tasks) IS DISTINCT FROM 'array' THEN
        PERFORM turnwise.refuse('tasks', 'a JSON array', coalesce(tasks::text, 'NULL'));
    END IF;
    BEGIN
        FOR given IN SELECT json_array_elements(tasks) LOOP
            valid := array_append(valid, turnwise.read_task(given));
        END LOOP;
    EXCEPTION WHEN invalid_parameter_value THEN
        GET STACKED DIAGNOSTICS field = COLUMN_NAME;
        RAISE invalid_parameter_value USING MESSAGE = format('tasks[%s]: %s', cardinality(valid), SQLERRM), COLUMN = field;
    END;
    IF cardinality(valid) = 0 THEN
        RETURN '{}';
    END IF;

    added := turnwise.add_task_rows(valid);
    IF added.refused IS NOT NULL THEN
        RAISE invalid_parameter_value USING COLUMN = added.refused_field, MESSAGE = format(
            'tasks[%s]: %s', added.refused - 1, turnwise.explain_refusal(valid[added.refused], added.refused_field));
    END IF;
    RETURN added.ids;
END
$$;

REVOKE ALL ON FUNCTION turnwise.enqueue_all FROM PUBLIC;
