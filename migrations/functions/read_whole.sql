-- Reads a whole number as `parse_whole` does. A pattern that captures nothing matches far faster.
CREATE OR REPLACE FUNCTION turnwise.read_whole(field text, value json, lowest bigint, highest bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    number constant numeric := CASE WHEN value::text ~ '^[0-9]{1,19}(?:\.0+)?$' THEN split_part(value::text, '.', 1) END;
BEGIN
    IF number IS NULL OR number NOT BETWEEN lowest AND highest THEN
        PERFORM turnwise.refuse(field, format('a whole number from %s to %s', lowest, highest), value::text);
    END IF;
    RETURN number;
END
$$;

REVOKE ALL ON FUNCTION turnwise.read_whole FROM PUBLIC;
