-- Enqueues one task in the caller's transaction, and returns its id.
-- It repeats the rules of host/model/new_task, and a test holds the two together.
-- It runs as the schema's owner, so a caller needs only USAGE on the schema and EXECUTE on this.
CREATE OR REPLACE FUNCTION turnwise.enqueue(task json) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    fields constant text[] := '{type, queue, payload, priority, fairness_key, fairness_weight, requires,
                                available_at, delay, deadline, expires_in, unique_key, parent}';
    seen text[] := '{}';
    field text;
    value json;
    type text;
    queue text := 'default';
    payload text := 'null';
    priority smallint;
    key text;
    weight smallint;
    requires text;
    available_at timestamptz;
    delay interval;
    deadline timestamptz;
    expires_in interval;
    unique_key text;
    parent bigint;
    inserted record;
BEGIN
    -- No JSON function of Postgres reads past this escape, even inside the payload.
    IF strpos(replace(task::text, '\\', ''), '\u0000') > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'task: must not hold \u0000, which Postgres cannot read';
    ELSIF json_typeof(task) IS DISTINCT FROM 'object' THEN
        PERFORM turnwise.refuse('task', 'a JSON object', coalesce(task::text, 'NULL'));
    END IF;

    FOR field, value IN SELECT * FROM json_each(task) LOOP
        IF field <> ALL (fields) THEN
            RAISE invalid_parameter_value USING MESSAGE =
                format('%s: unknown field; the fields are %s', left(field, 60), array_to_string(fields, ', '));
        ELSIF field = ANY (seen) THEN
            RAISE invalid_parameter_value USING MESSAGE = format('%s: is given twice', field);
        END IF;
        seen := seen || field;
        CONTINUE WHEN json_typeof(value) = 'null';
        CASE field
            WHEN 'type' THEN type := turnwise.read_text(field, nullif(value::text, '""')::json, 128);
            WHEN 'queue' THEN queue := turnwise.read_text(field, value, 128);
            WHEN 'payload' THEN payload := turnwise.read_payload(field, value);
            WHEN 'priority' THEN priority := turnwise.read_whole(field, value, 0, 9);
            WHEN 'fairness_key' THEN key := turnwise.read_key(field, value);
            WHEN 'fairness_weight' THEN weight := turnwise.read_whole(field, value, 1, 1000);
            WHEN 'requires' THEN requires := turnwise.read_requirements(field, value);
            WHEN 'available_at' THEN available_at := turnwise.read_time(field, value #>> '{}');
            WHEN 'delay' THEN delay := turnwise.read_duration(field, value #>> '{}');
            WHEN 'deadline' THEN deadline := turnwise.read_time(field, value #>> '{}');
            WHEN 'expires_in' THEN expires_in := turnwise.read_duration(field, value #>> '{}');
            WHEN 'unique_key' THEN unique_key := turnwise.read_text(field, value, 256);
            WHEN 'parent' THEN parent := turnwise.read_whole(field, value, 1, 9223372036854775807);
        END CASE;
    END LOOP;

    IF type IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'type: is required: 1 to 128 characters';
    ELSIF available_at IS NOT NULL AND delay IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'delay: cannot be set together with available_at';
    ELSIF deadline IS NOT NULL AND expires_in IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'expires_in: cannot be set together with deadline';
    END IF;

    inserted := turnwise.insert_tasks(
        ARRAY[queue], ARRAY[type], ARRAY[payload], ARRAY[priority], ARRAY[key], ARRAY[weight], ARRAY[requires],
        ARRAY[available_at], ARRAY[delay], ARRAY[deadline], ARRAY[expires_in], ARRAY[unique_key], ARRAY[parent]
    );
    IF inserted.orphan IS NOT NULL THEN
        PERFORM turnwise.refuse('parent', 'the id of a task that is still stored', parent::text);
    END IF;
    RETURN inserted.ids[1];
END
$$;
