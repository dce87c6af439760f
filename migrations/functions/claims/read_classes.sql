-- The first `wanted` awake classes after a given one that are not held and have a lane that the
-- worker's filter matches, by pass or `by_age`: a row for each of their lanes that is read.
--
-- `among` is `all`, or `established` for those that have been served since they woke. If there are
-- none, that gives the `earliest` of the others to wake.
--
-- The tasks that are read should fill `slots`. By pass, those go to the first `served` classes, in
-- inverse proportion to their strides.
CREATE OR REPLACE FUNCTION turnwise.read_classes(
    queue_name text, types text[], capabilities text[], by_age boolean, among text, only_tier smallint,
    after_tier smallint, after_pass bigint, after_turn bigint, after_at timestamptz, after_id bigint,
    wanted integer, served integer, slots integer, given_time timestamptz
) RETURNS TABLE (
    class text, class_key text, priority smallint, pass bigint, turn bigint, stride bigint,
    mean_run_us double precision, failure_rate double precision, due_at timestamptz, due_id bigint,
    running bigint, layers text, spent double precision, spent_at timestamptz, rulings text,
    lane text, type text, capable boolean, flow text, flow_running integer, rank text,
    head_at timestamptz, head_id bigint, lanes_ended boolean, tasks text, tasks_ended boolean
) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    moment constant timestamptz := coalesce(given_time, turnwise.exact_time());
    q constant turnwise.queues := (SELECT stored FROM turnwise.find_queue(queue_name));
    scopes constant text[] := turnwise.scopes_with_settings(queue_name);
    has_settings constant boolean := scopes <> '{}';
    with_running constant boolean := NOT by_age OR has_settings AND turnwise.has_caps(queue_name);
    -- An ordering policy is also shown the tasks that the worker is not capable of.
    required constant text[] := CASE WHEN NOT by_age THEN capabilities END;
    closed constant text[] := CASE WHEN q.governors = '{}' THEN '{}' ELSE turnwise.closed_types(q, moment) END;
    most_lanes constant integer := least(slots, 64) + 2;
BEGIN
    RETURN QUERY
    WITH listed AS (
        SELECT c.*, row_number() OVER () AS place, 1 / coalesce(c.stride, 1 << 20)::float8 AS pace
        FROM unnest(q.tiers) AS tier CROSS JOIN LATERAL (
            SELECT c.*, lanes FROM (
                (
                    SELECT ctid AS address, * FROM turnwise.classes
                    WHERE NOT by_age AND among = 'all' AND awake AND held_until IS NULL AND queue = queue_name AND priority = tier
                      AND (pass, turn) > (
                          CASE WHEN tier = after_tier THEN after_pass ELSE q.lowest_passes[tier + 1] END,
                          CASE WHEN tier = after_tier THEN after_turn ELSE -9223372036854775807 END
                      )
                    ORDER BY pass, turn
                ) UNION ALL (
                    SELECT ctid AS address, * FROM turnwise.classes
                    WHERE among = 'established' AND awake AND held_until IS NULL AND turn > 0 AND queue = queue_name AND priority = tier
                      AND (pass + 0, turn) > (coalesce(after_pass, q.lowest_passes[tier + 1]), coalesce(after_turn, 0))
                    ORDER BY pass + 0, turn
                ) UNION ALL (
                    SELECT ctid AS address, * FROM turnwise.classes
                    WHERE among = 'earliest' AND awake AND held_until IS NULL AND queue = queue_name AND priority = tier
                      AND pass = q.lowest_passes[tier + 1] AND turn <= 0
                    ORDER BY turn DESC
                ) UNION ALL (
                    SELECT ctid AS address, * FROM turnwise.classes
                    WHERE by_age AND awake AND held_until IS NULL AND queue = queue_name AND priority = tier
                      AND (due_at, due_id) > (
                          CASE WHEN tier = after_tier THEN after_at ELSE q.due_ats[tier + 1] END,
                          CASE WHEN tier = after_tier THEN after_id ELSE q.due_ids[tier + 1] - 1 END
                      )
                    ORDER BY due_at, due_id
                )
                OFFSET 0
            ) AS c
            CROSS JOIN LATERAL turnwise.list_lanes(
                queue_name, c.class_key, tier, types, required, closed, by_age, c.first_rank, c.due_at, c.due_id, moment, most_lanes
            )
            WHERE lanes IS NOT NULL OFFSET 0
        ) AS c
        WHERE tier BETWEEN coalesce(only_tier, after_tier, 0) AND coalesce(only_tier, 9) LIMIT wanted
    ), sized AS (
        -- One task more than it will take tells whether a class has run out.
        SELECT c.*, key.running AS key_running, key.layers, key.spent, key.spent_at, key.rulings, c.share + 1 AS depth
        FROM (
            SELECT *, CASE
                WHEN by_age THEN turnwise.read_depth(slots, count(*) OVER (), place)
                WHEN place > served THEN 1
                ELSE least(slots, (slots * 1.125 * pace / sum(pace) FILTER (WHERE place <= served) OVER ())::integer + 1)
            END AS share FROM listed
        ) AS c CROSS JOIN LATERAL turnwise.describe_key(q, c.class_key, moment, with_running, scopes) AS key
        OFFSET 0
    )
    SELECT c.address::text, c.class_key, c.priority, c.pass, c.turn, c.stride, c.mean_run_us, turnwise.faded(c.failure_rate, c.rated_at, moment),
           c.due_at, c.due_id, c.key_running, c.layers, c.spent, c.spent_at, c.rulings, l.*
    FROM sized AS c CROSS JOIN LATERAL (
        SELECT * FROM turnwise.read_lanes(c.lanes, most_lanes, capabilities, moment, c.depth) OFFSET 0
    ) AS l;

    IF NOT FOUND AND among = 'established' AND after_pass IS NULL THEN
        RETURN QUERY SELECT * FROM turnwise.read_classes(
            queue_name, types, capabilities, false, 'earliest', only_tier, NULL, NULL, NULL, NULL, NULL, 1, 1, slots, moment
        );
    END IF;
END
$$;
