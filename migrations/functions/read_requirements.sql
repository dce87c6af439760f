-- Returns the capabilities joined by commas, as insert_tasks takes them.
CREATE OR REPLACE FUNCTION turnwise.read_requirements(field text, value json) RETURNS text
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
