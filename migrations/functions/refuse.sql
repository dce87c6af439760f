CREATE OR REPLACE FUNCTION turnwise.refuse(field text, allowed text, given text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE invalid_parameter_value USING
        MESSAGE = format('%s: must be %s, got `%s`', field, allowed, left(given, 60)), COLUMN = field;
END
$$;
