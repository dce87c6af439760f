-- Not a cast to interval, which reads far more, and for which a day is not always 24 hours.
CREATE OR REPLACE FUNCTION turnwise.read_duration(field text, given text) RETURNS interval
LANGUAGE plpgsql AS $$
DECLARE
    term constant text := '([0-9]{1,20}(?:\.[0-9]{1,9})?)\s*([a-zA-Z\u00b5]+)\s*';
    seconds numeric;
BEGIN
    IF given ~ '^\s*0\s*$' THEN
        seconds := 0;
    ELSIF given ~ ('^\s*(?:' || term || ')+$') THEN
        SELECT CASE WHEN count(unit.seconds) = count(*) THEN sum(part[1]::numeric * unit.seconds) END
        INTO seconds
        FROM regexp_matches(given, term, 'g') AS part
        LEFT JOIN (VALUES
            ('^(nanos|nsec|ns)$', 1e-9), ('^(usec|us|\u00b5s)$', 1e-6), ('^(millis|msec|ms)$', 1e-3),
            ('^(seconds?|secs?|s)$', 1), ('^(minutes?|mins?|m)$', 60), ('^(hours?|hrs?|h)$', 3600),
            ('^(days?|d)$', 86400), ('^(weeks?|wks?|w)$', 604800), ('^(months?|M)$', 2630016),
            ('^(years?|yrs?|y)$', 31557600)
        ) AS unit (names, seconds) ON part[2] ~ unit.names;
    END IF;
    IF seconds IS NULL OR seconds > 100 * 31557600::numeric THEN
        PERFORM turnwise.refuse(field, 'a duration such as 250ms, 30s or 24h, up to 100 years', given);
    END IF;
    RETURN make_interval(hours => div(seconds, 3600)::integer, secs => trunc(seconds % 3600, 6));
END
$$;
