-- Returns the capabilities joined by commas, as add_tasks takes them.
CREATE OR REPLACE FUNCTION turnwise.read_requirements(field text, value json) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    capability text;
    joined text;
BEGIN
    IF json_typeof(value) <> 'array' THEN
        PERFORM turnwise.refuse(field, 'a list of strings', value::text);
    ELSIF json_array_length(value) > 16 THEN
        PERFORM turnwise.refuse(field, 'at most 16 capabilities', json_array_length(value)::text);
    END IF;
    FOR place IN 0..json_array_length(value) - 1 LOOP
        capability := value ->> place;
        IF json_typeof(value -> place) <> 'string' THEN
            PERFORM turnwise.refuse(field, 'a list of strings', value::text);
        ELSIF octet_length(capability) NOT BETWEEN 1 AND 64 OR strpos(capability, ',') > 0 THEN
            PERFORM turnwise.refuse(field, 'names of 1 to 64 bytes without a comma', capability);
        END IF;
        joined := concat_ws(',', joined, capability);
    END LOOP;
    RETURN joined;
END
$$;

REVOKE ALL ON FUNCTION turnwise.read_requirements FROM PUBLIC;
