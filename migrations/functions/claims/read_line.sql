-- A queue's oldest due tasks from a place on, whatever their keys and types: a row for each lane
-- that they are in. This is the quick way to read under an ordering policy.
--
-- A first task that the worker cannot take may have stood there for long, with any number of its
-- kind and of dead rows behind it. Then only that task is read, and the host turns to the lanes.
CREATE OR REPLACE FUNCTION turnwise.read_line(
    queue_name text, types text[], capabilities text[],
    from_tier smallint, from_at timestamptz, from_id bigint, wanted integer, given_time timestamptz
) RETURNS TABLE (
    class_key text, priority smallint, running bigint, layers text, spent double precision, spent_at timestamptz, rulings text,
    type text, capable boolean, flow text, flow_running integer, tasks text, tasks_ended boolean
) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    moment constant timestamptz := coalesce(given_time, turnwise.exact_time());
    q constant turnwise.queues := (SELECT stored FROM turnwise.find_queue(queue_name));
    scopes constant text[] := turnwise.scopes_with_settings(queue_name);
    has_settings constant boolean := scopes <> '{}';
    with_running constant boolean := has_settings AND turnwise.has_caps(queue_name);
BEGIN
    IF from_tier IS NULL AND EXISTS (
        SELECT FROM (SELECT * FROM turnwise.due_in_queue(q, NULL, NULL, NULL, moment) LIMIT 1) AS t
        WHERE t.type <> ALL (types) OR NOT t.requires <@ capabilities
          OR q.governors <> '{}' AND t.type = ANY (turnwise.closed_types(q, moment)) OR has_settings AND EXISTS (
            SELECT FROM turnwise.find_class(queue_name, t.class_key, t.priority) WHERE held_until IS NOT NULL
        )
    ) THEN
        wanted := 1;
    END IF;

    RETURN QUERY
    SELECT l.class_key, l.priority, key.*, l.type, l.requires <@ capabilities,
           l.flow, CASE WHEN q.counts_flows THEN turnwise.flow_running(queue_name, l.class_key, l.flow) END, encode(l.packed, 'hex'), l.total < wanted
    FROM (
        SELECT class_key, priority, type, requires, flow, sum(count(*)) OVER () AS total,
               string_agg(turnwise.pack_task(address, available_at, id, deadline, attempts, weight, bytes), '') AS packed
        FROM (SELECT * FROM turnwise.due_in_queue(q, from_tier, from_at, from_id, moment) LIMIT wanted) AS t
        GROUP BY class_key, priority, type, requires, flow
    ) AS l LEFT JOIN LATERAL (
        SELECT * FROM turnwise.describe_key(q, l.class_key, moment, with_running, scopes) WHERE has_settings OFFSET 0
    ) AS key ON true;
END
$$;
