-- Enqueues one task in the caller's transaction, and returns its id.
-- It runs as the schema's owner, so a caller needs only USAGE on the schema and EXECUTE on this.
-- Never overload it: the documented GRANT names no arguments, and would fail.
CREATE OR REPLACE FUNCTION turnwise.enqueue(task json) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    valid constant turnwise.new_task := turnwise.read_task(task);
    added constant record := turnwise.add_task(valid);
BEGIN
    IF added.id IS NULL THEN
        RAISE invalid_parameter_value USING COLUMN = added.refused_field, MESSAGE = turnwise.explain_refusal(valid, added.refused_field);
    END IF;
    RETURN added.id;
END
$$;

REVOKE ALL ON FUNCTION turnwise.enqueue FROM PUBLIC;
