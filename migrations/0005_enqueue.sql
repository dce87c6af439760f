-- Enqueueing from SQL. It repeats the rules of host/model/new_task, and a test holds the two together.

CREATE FUNCTION turnwise.refuse(field text, allowed text, given text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE invalid_parameter_value USING
        MESSAGE = format('%s: must be %s, got `%s`', field, allowed, left(given, 60)), COLUMN = field;
END
$$;

CREATE FUNCTION turnwise.read_text(field text, value json, max_characters integer) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    given constant text := value #>> '{}';
BEGIN
    IF json_typeof(value) <> 'string' THEN
        PERFORM turnwise.refuse(field, 'a string', value::text);
    ELSIF max_characters IS NOT NULL AND length(given) NOT BETWEEN 1 AND max_characters THEN
        PERFORM turnwise.refuse(field, format('1 to %s characters', max_characters), given);
    END IF;
    RETURN given;
END
$$;

CREATE FUNCTION turnwise.read_whole(field text, value json, lowest bigint, highest bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    number constant numeric := substring(value::text FROM '^([0-9]{1,19})(?:\.0+)?$');
BEGIN
    IF number IS NULL OR number NOT BETWEEN lowest AND highest THEN
        PERFORM turnwise.refuse(field, format('a whole number from %s to %s', lowest, highest), value::text);
    END IF;
    RETURN number;
END
$$;

-- Not a cast to interval, which reads far more, and for which a day is not always 24 hours.
CREATE FUNCTION turnwise.read_duration(field text, given text) RETURNS interval
LANGUAGE plpgsql AS $$
DECLARE
    term constant text := '([0-9]{1,20}(?:\.[0-9]{1,9})?)\s*([a-zA-Z\u00b5]+)\s*';
    seconds numeric;
BEGIN
    IF given ~ '^\s*0\s*$' THEN
        seconds := 0;
    ELSIF given ~ ('^\s*(?:' || term || ')+$') THEN
        SELECT CASE WHEN count(unit.seconds) = count(*) THEN sum(part[1]::numeric * unit.seconds) END
        INTO seconds
        FROM regexp_matches(given, term, 'g') AS part
        LEFT JOIN (VALUES
            ('^(nanos|nsec|ns)$', 1e-9), ('^(usec|us|\u00b5s)$', 1e-6), ('^(millis|msec|ms)$', 1e-3),
            ('^(seconds?|secs?|s)$', 1), ('^(minutes?|mins?|m)$', 60), ('^(hours?|hrs?|h)$', 3600),
            ('^(days?|d)$', 86400), ('^(weeks?|wks?|w)$', 604800), ('^(months?|M)$', 2630016),
            ('^(years?|yrs?|y)$', 31557600)
        ) AS unit (names, seconds) ON part[2] ~ unit.names;
    END IF;
    IF seconds IS NULL OR seconds > 100 * 31557600::numeric THEN
        PERFORM turnwise.refuse(field, 'a duration such as 250ms, 30s or 24h, up to 100 years', given);
    END IF;
    RETURN make_interval(hours => div(seconds, 3600)::integer, secs => trunc(seconds % 3600, 6));
END
$$;

-- Not a cast to timestamptz, which reads `tomorrow`, and a time without a zone in the session's.
CREATE FUNCTION turnwise.read_time(field text, given text) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    part constant text[] := regexp_match(given,
        '^\s*((?!0000)[0-9]{4})-(0[1-9]|1[0-2])-([0-3][0-9])[Tt ]([01][0-9]|2[0-3]):([0-5][0-9]):'
        '((?:[0-5][0-9]|60)(?:\.[0-9]+)?)(?:[Zz]|([+-](?:[01][0-9]|2[0-3]):[0-5][0-9]))\s*$');
    day constant date := make_date(part[1]::integer, part[2]::integer, 1) + part[3]::integer - 1;
    utc constant timestamp := day - coalesce(part[7]::interval, '0') + make_interval(
        hours => part[4]::integer, mins => part[5]::integer, secs => left(part[6], 9)::float8);
BEGIN
    IF part IS NULL OR date_part('day', day) <> part[3]::integer THEN
        PERFORM turnwise.refuse(field, 'an RFC 3339 time such as 2030-01-31T09:00:00Z', given);
    ELSIF date_part('year', utc) NOT BETWEEN 1970 AND 9999 THEN
        PERFORM turnwise.refuse(field, 'a time in the years 1970 to 9999', given);
    END IF;
    RETURN utc AT TIME ZONE 'UTC';
END
$$;

CREATE FUNCTION turnwise.read_key(field text, value json) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    key constant text := lower(btrim(turnwise.read_text(field, value, NULL), E' \t\n\f\r') COLLATE "C");
BEGIN
    IF key !~ '^[a-z0-9._:-]{0,64}$' THEN
        PERFORM turnwise.refuse(field, '1 to 64 of a-z 0-9 . _ : -', key);
    END IF;
    RETURN nullif(key, '');
END
$$;

-- Returns the capabilities joined by commas, as insert_tasks takes them.
CREATE FUNCTION turnwise.read_requirements(field text, value json) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    item json;
    capability text;
    joined text;
BEGIN
    IF json_typeof(value) <> 'array' THEN
        PERFORM turnwise.refuse(field, 'a list of strings', value::text);
    ELSIF json_array_length(value) > 16 THEN
        PERFORM turnwise.refuse(field, 'at most 16 capabilities', json_array_length(value)::text);
    END IF;
    FOR item IN SELECT json_array_elements(value) LOOP
        capability := item #>> '{}';
        IF json_typeof(item) <> 'string' THEN
            PERFORM turnwise.refuse(field, 'a list of strings', value::text);
        ELSIF octet_length(capability) NOT BETWEEN 1 AND 64 OR strpos(capability, ',') > 0 THEN
            PERFORM turnwise.refuse(field, 'names of 1 to 64 bytes without a comma', capability);
        END IF;
        joined := concat_ws(',', joined, capability);
    END LOOP;
    RETURN joined;
END
$$;

CREATE FUNCTION turnwise.read_payload(field text, value json) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    payload constant text := replace(replace(value::text, E'\n', ' '), E'\r', ' ');
    max_bytes integer;
    max_depth integer;
    brackets text;
BEGIN
    SELECT max_payload_bytes, max_payload_depth INTO max_bytes, max_depth
    FROM turnwise.deployment WHERE singleton;
    IF octet_length(payload) > max_bytes THEN
        PERFORM turnwise.refuse(field, format('at most %s bytes', max_bytes), octet_length(payload)::text);
    END IF;
    -- Few payloads have enough brackets to be worth a closer look.
    IF octet_length(payload) - octet_length(replace(replace(payload, '[', ''), '{', '')) > max_depth THEN
        brackets := replace(replace(payload, '\\', ''), '\"', '');
        brackets := translate(regexp_replace(brackets, '"[^"]*"|[^][{}"]+', '', 'g'), '{}', '[]');
        -- Each round removes the innermost level.
        FOR level IN 1..max_depth LOOP
            brackets := replace(brackets, '[]', '');
            EXIT WHEN brackets = '';
        END LOOP;
        IF brackets <> '' THEN
            PERFORM turnwise.refuse(field, format('nested at most %s levels', max_depth), 'more');
        END IF;
    END IF;
    RETURN payload;
END
$$;

-- Enqueues one task in the caller's transaction, and returns its id.
-- It runs as the schema's owner, so a caller needs only USAGE on the schema and EXECUTE on this.
CREATE FUNCTION turnwise.enqueue(task json) RETURNS bigint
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

REVOKE ALL ON FUNCTION
    turnwise.enqueue, turnwise.refuse, turnwise.read_text, turnwise.read_whole, turnwise.read_duration,
    turnwise.read_time, turnwise.read_key, turnwise.read_requirements, turnwise.read_payload
FROM PUBLIC;
