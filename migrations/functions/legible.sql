-- A database that is not in UTF8 can hold text that has no UTF-8 form, and Postgres fails the whole
-- statement that would send it. In such a text, this puts `?` for each character beyond ASCII.
CREATE OR REPLACE FUNCTION turnwise.mend_text(given text) RETURNS text
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    PERFORM convert_to(given, 'UTF8');
    RETURN given;
EXCEPTION WHEN character_not_in_repertoire OR untranslatable_character THEN
    RETURN regexp_replace(given, '[^[:ascii:]]', '?', 'g');
END
$$;

-- The planner inlines this, so a database in UTF8 pays for no call.
CREATE OR REPLACE FUNCTION turnwise.legible(given text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN getdatabaseencoding() = 'UTF8' THEN given ELSE turnwise.mend_text(given) END
$$;
