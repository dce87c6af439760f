CREATE OR REPLACE FUNCTION turnwise.read_whole(field text, value json, lowest bigint, highest bigint) RETURNS bigint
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
