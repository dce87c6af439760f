-- Reads a fairness key as host/model/names.rs does. A blank one gives NULL.
-- It keeps its case, which add_task and add_tasks fold if the deployment says so.
CREATE OR REPLACE FUNCTION turnwise.read_key(field text, value json) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    key text COLLATE "C";
BEGIN
    IF json_typeof(value) = 'string' THEN
        key := btrim(value #>> '{}', E' \t\n\f\r');
    ELSIF value::text ~ '^-?[0-9]+(?:\.0+)?$' THEN
        key := split_part(value::text, '.', 1);
    ELSE
        PERFORM turnwise.refuse(field, 'a string or a whole number', value::text);
    END IF;
    IF octet_length(key) > 255 OR key ~ '[\x01-\x1f\x7f-\x9f]' THEN
        PERFORM turnwise.refuse(field, '1 to 255 bytes of text without control characters', key);
    ELSIF key = '*' THEN
        PERFORM turnwise.refuse(field, 'other than `*`, which stands for every key', key);
    END IF;
    RETURN nullif(key, '');
END
$$;

REVOKE ALL ON FUNCTION turnwise.read_key FROM PUBLIC;
