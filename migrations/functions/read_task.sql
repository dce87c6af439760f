-- Reads one task as `NewTask::from_json` and `NewTask::validate` do.
CREATE OR REPLACE FUNCTION turnwise.read_task(given json) RETURNS turnwise.new_task
LANGUAGE plpgsql AS $$
DECLARE
    fields constant text[] := ARRAY[
        'type', 'queue', 'payload', 'priority', 'fairness_key', 'fairness_weight', 'requires',
        'available_at', 'delay', 'deadline', 'expires_in', 'unique_key', 'parent',
        'flow', 'ordered', 'batch', 'metadata', 'max_attempts', 'timeout', 'on_duplicate', 'unique_for'];
    -- json_each decodes every string, and fails on \u0000 or half a surrogate pair, even deep in the
    -- payload. So the backslash of such an escape is itself written as \u005c, and put back below.
    masked constant boolean := strpos(given::text, '\u') > 0;
    seen text[] := '{}';
    field text;
    value json;
    task turnwise.new_task;
BEGIN
    IF json_typeof(given) IS DISTINCT FROM 'object' THEN
        PERFORM turnwise.refuse('task', 'a JSON object', coalesce(given::text, 'NULL'));
    ELSIF turnwise.legible(given::text) <> given::text THEN
        PERFORM turnwise.refuse('task', 'text that has a UTF-8 form', turnwise.legible(given::text));
    ELSIF masked THEN
        given := replace(replace(replace(replace(given::text,
            '\u005c', '\u005cu005c'), '\u0000', '\u005cu0000'), '\ud', '\u005cud'), '\uD', '\u005cuD');
    END IF;

    FOR field, value IN SELECT * FROM json_each(given) LOOP
        IF field <> ALL (fields) THEN
            RAISE invalid_parameter_value USING MESSAGE =
                format('%s: unknown field; the fields are %s', left(field, 60), array_to_string(fields, ', '));
        ELSIF field = ANY (seen) THEN
            RAISE invalid_parameter_value USING MESSAGE = format('%s: is given twice', field);
        END IF;
        seen := seen || field;
        CONTINUE WHEN json_typeof(value) = 'null';
        IF masked THEN
            value := replace(value::text, '\u005cu', '\u');
            IF field NOT IN ('payload', 'metadata') AND strpos(value::text, '\u') > 0 THEN
                BEGIN
                    PERFORM value::jsonb;
                EXCEPTION WHEN data_exception THEN
                    PERFORM turnwise.refuse(field, 'text without \u0000 or half a surrogate pair', value::text);
                END;
            END IF;
        END IF;
        CASE field
            WHEN 'type' THEN task.type := turnwise.read_text(field, nullif(value::text, '""')::json, 128);
            WHEN 'payload' THEN task.payload := turnwise.read_payload(field, value);
            WHEN 'fairness_key' THEN task.key := turnwise.read_key(field, value);
            WHEN 'queue' THEN task.queue := turnwise.read_text(field, value, 128);
            WHEN 'priority' THEN task.priority := turnwise.read_whole(field, value, 0, 9);
            WHEN 'fairness_weight' THEN task.weight := turnwise.read_whole(field, value, 1, 1000);
            WHEN 'requires' THEN task.requires := turnwise.read_requirements(field, value);
            WHEN 'available_at' THEN task.available_at := turnwise.read_time(field, value #>> '{}');
            WHEN 'delay' THEN task.delay := turnwise.read_duration(field, value #>> '{}');
            WHEN 'deadline' THEN task.deadline := turnwise.read_time(field, value #>> '{}');
            WHEN 'expires_in' THEN task.expires_in := turnwise.read_duration(field, value #>> '{}');
            WHEN 'unique_key' THEN task.unique_key := turnwise.read_text(field, value, 256);
            WHEN 'parent' THEN task.parent := turnwise.read_whole(field, value, 1, 9223372036854775807);
            WHEN 'flow' THEN task.flow := turnwise.read_key(field, value);
            WHEN 'ordered' THEN
                IF json_typeof(value) <> 'boolean' THEN
                    PERFORM turnwise.refuse(field, 'true or false', value::text);
                END IF;
                task.ordered := value::text;
            WHEN 'batch' THEN task.batch := turnwise.read_whole(field, value, 1, 9223372036854775807);
            WHEN 'metadata' THEN task.metadata := turnwise.read_metadata(field, value);
            WHEN 'max_attempts' THEN task.max_attempts := turnwise.read_whole(field, value, 1, 2147483647);
            WHEN 'timeout' THEN
                task.timeout := turnwise.read_duration(field, value #>> '{}');
                IF task.timeout < '1 millisecond' THEN
                    PERFORM turnwise.refuse(field, 'a duration from 1ms to 100 years', value #>> '{}');
                END IF;
            WHEN 'on_duplicate' THEN
                IF value #>> '{}' NOT IN ('keep', 'replace') THEN
                    PERFORM turnwise.refuse(field, 'keep or replace', value #>> '{}');
                END IF;
                task.replaces := value #>> '{}' = 'replace';
            WHEN 'unique_for' THEN task.unique_for := turnwise.read_duration(field, value #>> '{}');
        END CASE;
    END LOOP;

    IF task.type IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'type: is required: 1 to 128 characters';
    ELSIF task.available_at IS NOT NULL AND task.delay IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'delay: cannot be set together with available_at';
    ELSIF task.deadline IS NOT NULL AND task.expires_in IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'expires_in: cannot be set together with deadline';
    ELSIF task.unique_key IS NULL AND (task.replaces OR task.unique_for IS NOT NULL) THEN
        RAISE invalid_parameter_value USING MESSAGE =
            CASE WHEN task.replaces THEN 'on_duplicate' ELSE 'unique_for' END || ': needs a unique_key';
    END IF;
    task.queue := coalesce(task.queue, 'default');
    task.payload := coalesce(task.payload, 'null');
    RETURN task;
END
$$;

REVOKE ALL ON FUNCTION turnwise.read_task FROM PUBLIC;
