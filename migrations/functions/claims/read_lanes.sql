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

-- A class's lanes from a place on, with enough of their tasks for the oldest `wanted`. `by_age` also
-- gives lanes that the worker is not capable of, since an ordering policy is shown their tasks.
CREATE OR REPLACE FUNCTION turnwise.read_lanes(
    queue_name text, key text, tier smallint, types text[], capabilities text[], by_age boolean,
    from_at timestamptz, from_id bigint, moment timestamptz, wanted integer
) RETURNS TABLE (
    lane text, type text, capable boolean, head_at timestamptz, head_id bigint, lanes_ended boolean, tasks text, tasks_ended boolean
) LANGUAGE sql STABLE AS $$
    SELECT l.address::text, l.type, l.requires <@ capabilities, l.head_at, l.head_id, l.among <= wanted, t.*
    FROM (
        SELECT *, count(*) OVER () AS among, row_number() OVER () AS place
        FROM turnwise.lanes_in_reach(
            queue_name, key, tier, types, CASE WHEN NOT by_age THEN capabilities END, from_at, from_id, moment, wanted + 1
        )
    ) AS l CROSS JOIN LATERAL turnwise.read_tasks(
        queue_name, key, tier, l.type, l.requires, l.flow, l.head_at, l.head_id, moment, turnwise.read_depth(wanted, l.among, l.place)
    ) AS t
$$;
