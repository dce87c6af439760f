CREATE OR REPLACE FUNCTION turnwise.read_payload(field text, value json) RETURNS text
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
