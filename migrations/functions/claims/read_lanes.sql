-- How many tasks to read from the line at `place`, by age, when the oldest `wanted` of `among` lines
-- are needed: an even share, and more for the older lines. It is a guess, and the host reads on if
-- it falls short.
CREATE OR REPLACE FUNCTION turnwise.read_depth(wanted integer, among bigint, place bigint) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$
    SELECT least(wanted, (wanted + wanted / 8) / among + 2 + least(wanted, 64) / place)::integer
$$;

-- A lane's first `wanted` due tasks from a place on.
CREATE OR REPLACE FUNCTION turnwise.read_tasks(
    queue_name text, key text, tier smallint, task_type text, requirements text[], flow_name text,
    from_at timestamptz, from_id bigint, moment timestamptz, wanted integer
) RETURNS TABLE (tasks text, tasks_ended boolean) LANGUAGE sql STABLE AS $$
    SELECT encode(string_agg(turnwise.pack_task(address, available_at, id, deadline, attempts, weight, bytes), ''), 'hex'),
           count(*) < wanted
    FROM (
        SELECT * FROM turnwise.ready_in_lane(queue_name, key, tier, task_type, requirements, flow_name, from_at, from_id, moment)
        WHERE available_at <= moment ORDER BY available_at, id LIMIT wanted
    ) AS t
$$;

-- The lanes of a class that a worker's filter matches. `from_rank` is null for a class without flows.
CREATE OR REPLACE FUNCTION turnwise.list_lanes(
    queue_name text, key text, tier smallint, types text[], capabilities text[], closed text[],
    by_age boolean, from_rank bytea, from_at timestamptz, from_id bigint, moment timestamptz, wanted integer
) RETURNS TABLE (lanes tid[]) LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN from_rank IS NULL
        THEN (SELECT lanes FROM turnwise.matching_lanes(queue_name, key, tier, types, capabilities, closed, from_at, from_id, moment, wanted))
        ELSE turnwise.matching_flows(queue_name, key, tier, types, capabilities, closed, by_age, from_rank, from_at, from_id, moment, wanted)
    END OFFSET 0
$$;

-- The first of the lanes at `addresses`, with enough of their tasks for the oldest `wanted`. The list came
-- from `list_lanes`, which was asked for `listed`.
CREATE OR REPLACE FUNCTION turnwise.read_lanes(addresses tid[], listed integer, capabilities text[], moment timestamptz, wanted integer)
RETURNS TABLE (
    lane text, type text, capable boolean, flow text, flow_running integer, rank text,
    head_at timestamptz, head_id bigint, lanes_ended boolean, tasks text, tasks_ended boolean
) LANGUAGE sql STABLE AS $$
    SELECT addresses[place]::text, l.type, l.requires <@ capabilities,
           l.flow, CASE WHEN l.flow <> '' THEN turnwise.flow_running(l.queue, l.class_key, l.flow) END, encode(l.rank, 'hex'),
           l.head_at, l.head_id, cardinality(addresses) < least(listed, wanted + 2), t.*
    FROM (SELECT generate_series(1, least(cardinality(addresses), wanted + 1)) AS place) AS places
    CROSS JOIN LATERAL (SELECT * FROM turnwise.lanes WHERE ctid = addresses[place] OFFSET 0) AS l
    CROSS JOIN LATERAL turnwise.read_tasks(
        l.queue, l.class_key, l.priority, l.type, l.requires, l.flow, l.head_at, l.head_id, moment,
        turnwise.read_depth(wanted, least(cardinality(addresses), wanted + 1), place)
    ) AS t
$$;
