-- Reads a duration as `parse_duration` does. It is no cast to interval, for which `1M` is a minute,
-- `30` is a duration, and a day is not always 24 hours.
CREATE OR REPLACE FUNCTION turnwise.read_duration(field text, given text) RETURNS interval
LANGUAGE plpgsql AS $$
DECLARE
    trimmed constant text := regexp_replace(given, '^\s+|\s+$', '', 'g');
    terms text := trimmed;
    term text;
    unit text;
    seconds numeric;
BEGIN
    -- `P1DT2H` and `1 day, 2:00:00` are spelt out as numbers with units.
    IF terms = '0' THEN
        terms := '0s';
    ELSIF terms ~ '^P(?:[0-9.YMWD]*[YMWD])?(?:T[0-9.HMS]+)?$' THEN
        terms := translate(split_part(terms, 'T', 1), 'YWDP', 'ywd') || lower(split_part(terms, 'T', 2));
    ELSIF strpos(terms, ':') > 0 THEN
        terms := regexp_replace(terms,
            '(?:^|(?<=[a-zA-Z]),? )([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$', ' \1h \2m \3s');
    END IF;

    IF terms ~ '^\s*(?:[0-9][0-9\s]*(?:\.\s*[0-9][0-9\s]*)?[a-zA-Z\u00b5]+\s*)+$' THEN
        seconds := 0;
        FOREACH term IN ARRAY regexp_split_to_array(terms, '(?<=[a-zA-Z\u00b5])\s*(?=[0-9])') LOOP
            term := regexp_replace(term, '\s', '', 'g');
            unit := ltrim(term, '0123456789.');
            seconds := seconds + round(left(term, -length(unit))::numeric * CASE
                WHEN unit IN ('s', 'sec', 'secs', 'second', 'seconds') THEN 1
                WHEN unit IN ('m', 'min', 'mins', 'minute', 'minutes') THEN 60
                WHEN unit IN ('h', 'hr', 'hrs', 'hour', 'hours') THEN 3600
                WHEN unit IN ('d', 'day', 'days') THEN 86400
                WHEN unit IN ('w', 'wk', 'wks', 'week', 'weeks') THEN 604800
                WHEN unit IN ('M', 'month', 'months') THEN 2630016
                WHEN unit IN ('y', 'yr', 'yrs', 'year', 'years') THEN 31557600
                WHEN unit IN ('ms', 'msec', 'millis') THEN 1e-3
                WHEN unit ~ '^(?:us|usec|\u00b5s)$' THEN 1e-6
                WHEN unit IN ('ns', 'nsec', 'nanos') THEN 1e-9
            END, 9);
        END LOOP;
    END IF;
    IF seconds IS NULL OR seconds > 100 * 31557600::numeric THEN
        PERFORM turnwise.refuse(field, 'a duration such as 250ms, 30s or 24h, up to 100 years', given);
    ELSIF trimmed ~ '^[^P]*M' THEN
        RAISE WARNING '%: `M` in `%` means months; minutes are `m`', field, trimmed;
    END IF;
    RETURN make_interval(hours => div(seconds, 3600)::integer, secs => trunc(seconds % 3600, 6));
END
$$;

REVOKE ALL ON FUNCTION turnwise.read_duration FROM PUBLIC;
