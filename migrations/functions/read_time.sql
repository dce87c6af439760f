-- Not a cast to timestamptz, which reads `tomorrow`, and a time without a zone in the session's.
CREATE OR REPLACE FUNCTION turnwise.read_time(field text, given text) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    part constant text[] := regexp_match(given,
        '^\s*((?!0000)[0-9]{4})-(0[1-9]|1[0-2])-([0-3][0-9])[Tt ]([01][0-9]|2[0-3]):([0-5][0-9]):'
        '((?:[0-5][0-9]|60)(?:\.[0-9]+)?)(?:[Zz]|([+-](?:[01][0-9]|2[0-3]):[0-5][0-9]))\s*$');
    day constant date := make_date(part[1]::integer, part[2]::integer, 1) + part[3]::integer - 1;
    utc constant timestamp := day - coalesce(part[7]::interval, '0') + make_interval(
        hours => part[4]::integer, mins => part[5]::integer, secs => left(part[6], 9)::float8);
BEGIN
    IF part IS NULL OR date_part('day', day) <> part[3]::integer THEN
        PERFORM turnwise.refuse(field, 'an RFC 3339 time such as 2030-01-31T09:00:00Z', given);
    ELSIF date_part('year', utc) NOT BETWEEN 1970 AND 9999 THEN
        PERFORM turnwise.refuse(field, 'a time in the years 1970 to 9999', given);
    END IF;
    RETURN utc AT TIME ZONE 'UTC';
END
$$;
