-- Reads a time as `parse_time` does. Postgres casts the date and the offset, but not the whole: it
-- would read `tomorrow`, a time without a zone in the session's, and `GMT+0100` as west of Greenwich.
CREATE OR REPLACE FUNCTION turnwise.read_time(field text, given text) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    -- The day; hours and minutes; seconds; the offset's sign, hours and minutes.
    part constant text[] := regexp_match(given COLLATE "C",
        '^\s*([0-9]{4}-[0-9]{1,2}-[0-9]{1,2}|[a-z]{3}, +[0-9]{1,2} [a-z]{3} [0-9]{4}|[a-z]{3} [a-z]{3} +[0-9]{1,2} [0-9]{4})'
        '(?:T| +)((?:[01]?[0-9]|2[0-3]):[0-5]?[0-9])(?::((?:[0-5]?[0-9]|60)(?:\.[0-9]+)?))?'
        ' *(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])([01][0-9]|2[0-3])(?::?([0-5][0-9]))?)(?: \(.*\))?\s*$', 'i');
    day date;
    utc timestamp;
BEGIN
    BEGIN
        day := part[1]::date;
    EXCEPTION WHEN data_exception THEN
        day := NULL;
    END;
    -- The cast skips the name of a weekday, even a wrong one.
    IF day IS NULL OR part[1] !~ '^[0-9]' AND lower(left(part[1], 3) COLLATE "C") <> to_char(day, 'dy') THEN
        PERFORM turnwise.refuse(field, 'a time with a zone, such as 2030-01-31T09:00:00Z', given);
    END IF;
    utc := day + part[2]::time + make_interval(secs => coalesce(trunc(part[3]::numeric, 6), 0))
        - coalesce((part[4] || part[5] || ':' || coalesce(part[6], '00'))::interval, '0');
    IF date_part('year', utc) NOT BETWEEN 1970 AND 9999 THEN
        PERFORM turnwise.refuse(field, 'a time in the years 1970 to 9999', given);
    END IF;
    RETURN utc AT TIME ZONE 'UTC';
END
$$;

REVOKE ALL ON FUNCTION turnwise.read_time FROM PUBLIC;
