-- Reads a task's metadata as `NewTask::validate` does.
CREATE OR REPLACE FUNCTION turnwise.read_metadata(field text, value json) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    IF json_typeof(value) <> 'object' THEN
        PERFORM turnwise.refuse(field, 'a JSON object', value::text);
    ELSIF octet_length(value::text) > 8192 THEN
        PERFORM turnwise.refuse(field, 'at most 8192 bytes', octet_length(value::text)::text);
    END IF;
    RETURN turnwise.read_payload(field, value);
END
$$;

REVOKE ALL ON FUNCTION turnwise.read_metadata FROM PUBLIC;
