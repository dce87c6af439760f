CREATE OR REPLACE FUNCTION turnwise.read_text(field text, value json, max_characters integer) RETURNS text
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
