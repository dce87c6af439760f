CREATE OR REPLACE FUNCTION turnwise.read_key(field text, value json) RETURNS text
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
