-- Each way to find rows through an index, in the words that the index serves. Postgres inlines
-- these into the statements that use them, which add their own ORDER BY and LIMIT.

-- A queue's row. Each dispatch rewrites it, and under an old snapshot its dead versions fill page after
-- page. Read backwards, the index gives the last page first. An equality would let Postgres drop the order.
CREATE OR REPLACE FUNCTION turnwise.find_queue(queue_name text) RETURNS TABLE (address tid, stored turnwise.queues)
LANGUAGE sql STABLE AS $$
    SELECT ctid, q FROM turnwise.queues AS q WHERE queue BETWEEN queue_name AND queue_name ORDER BY queue DESC LIMIT 1
$$;

-- The ready tasks of a tier, from a place on. One whose deadline has passed can never be claimed.
CREATE OR REPLACE FUNCTION turnwise.ready_in_tier(
    queue_name text, tier smallint, from_at timestamptz, from_id bigint, moment timestamptz
) RETURNS TABLE (
    address tid, available_at timestamptz, id bigint, deadline timestamptz, attempts integer, weight smallint,
    bytes integer, class_key text, type text, requires text[], flow text
) LANGUAGE sql STABLE AS $$
    SELECT ctid, available_at, id, deadline, attempts, fairness_weight, octet_length(payload), class_key, type, requires, flow
    FROM turnwise.tasks
    WHERE in_line AND hashtextextended(queue, priority) = hashtextextended(queue_name, tier)
      AND (available_at, id) >= (from_at, from_id)
      AND state = 'ready' AND (deadline IS NULL OR deadline > moment) AND queue = queue_name AND priority = tier
$$;

-- The same for a lane.
CREATE OR REPLACE FUNCTION turnwise.ready_in_lane(
    queue_name text, key text, tier smallint, task_type text, requirements text[], flow_name text,
    from_at timestamptz, from_id bigint, moment timestamptz
) RETURNS TABLE (
    address tid, available_at timestamptz, id bigint, deadline timestamptz, attempts integer, weight smallint, bytes integer
) LANGUAGE sql STABLE AS $$
    SELECT ctid, available_at, id, deadline, attempts, fairness_weight, octet_length(payload)
    FROM turnwise.tasks
    WHERE in_line
      AND turnwise.lane_hash(queue, priority, class_key, type, requires) # hashtext(flow)
        = turnwise.lane_hash(queue_name, tier, key, task_type, requirements) # hashtext(flow_name)
      AND (available_at, id) >= (from_at, from_id)
      AND state = 'ready' AND (deadline IS NULL OR deadline > moment)
      AND queue = queue_name AND class_key = key AND priority = tier
      AND type = task_type AND requires = requirements AND flow = flow_name
$$;

-- A queue's due tasks from a place on, in order. One range for each tier: a single range would walk
-- every delayed task of the more urgent ones. The nested loop stops at the caller's LIMIT.
CREATE OR REPLACE FUNCTION turnwise.due_in_queue(
    q turnwise.queues, from_tier smallint, from_at timestamptz, from_id bigint, moment timestamptz
) RETURNS TABLE (
    priority smallint, address tid, available_at timestamptz, id bigint, deadline timestamptz, attempts integer,
    weight smallint, bytes integer, class_key text, type text, requires text[], flow text
) LANGUAGE sql STABLE AS $$
    SELECT tier, t.* FROM unnest(q.tiers) AS tier CROSS JOIN LATERAL (
        SELECT * FROM turnwise.ready_in_tier(
            q.queue, tier,
            CASE WHEN tier = from_tier THEN from_at ELSE q.head_ats[tier + 1] END,
            CASE WHEN tier = from_tier THEN from_id ELSE q.head_ids[tier + 1] END,
            moment
        ) WHERE available_at <= moment ORDER BY available_at, id OFFSET 0
    ) AS t
    WHERE tier >= coalesce(from_tier, 0)
$$;

-- One class. The order finds its live row before the dead ones that an old snapshot keeps.
CREATE OR REPLACE FUNCTION turnwise.find_class(queue_name text, key text, tier smallint)
RETURNS TABLE (
    address tid, due_at timestamptz, due_id bigint, held_until timestamptz, running integer, pass bigint, stride bigint,
    first_rank bytea, entry_rank bytea
) LANGUAGE sql STABLE AS $$
    SELECT ctid, due_at, due_id, held_until, running, pass, stride, first_rank, entry_rank FROM turnwise.classes
    WHERE queue = queue_name AND class_key = key AND priority = tier ORDER BY version DESC LIMIT 1
$$;

-- One lane, found like a class. `due_at` is that of its class, before which only dead rows stand.
CREATE OR REPLACE FUNCTION turnwise.find_lane(
    queue_name text, key text, tier smallint, task_type text, requirements text[], flow_name text, due_at timestamptz
) RETURNS TABLE (address tid, head_at timestamptz, head_id bigint, rank bytea) LANGUAGE sql STABLE AS $$
    SELECT ctid, head_at, head_id, rank FROM turnwise.lanes
    WHERE queue = queue_name AND class_key = key AND priority = tier
      -- With a range for the type, only `lanes_by_name` gives the order.
      AND type BETWEEN task_type AND task_type AND requires = requirements AND flow = flow_name AND head_at >= due_at
    ORDER BY type, requires, head_at DESC, head_id DESC LIMIT 1
$$;

-- A class's lanes whose heads are at a place or after it.
CREATE OR REPLACE FUNCTION turnwise.lanes_of_class(
    queue_name text, key text, tier smallint, from_at timestamptz, from_id bigint
) RETURNS TABLE (address tid, head_at timestamptz, head_id bigint, type text, requires text[], flow text)
LANGUAGE sql STABLE AS $$
    SELECT ctid, head_at, head_id, type, requires, flow FROM turnwise.lanes
    WHERE queue = queue_name AND class_key = key AND priority = tier AND (head_at, head_id) >= (from_at, from_id)
$$;

-- The addresses of the first `wanted` of those that are due and have one of `types` and no requirement
-- outside `capabilities`; a null allows any. Those of `closed` types are left out. A class with many lanes is searched type by type.
CREATE OR REPLACE FUNCTION turnwise.matching_lanes(
    queue_name text, key text, tier smallint, types text[], capabilities text[], closed text[],
    from_at timestamptz, from_id bigint, moment timestamptz, wanted integer
) RETURNS TABLE (lanes tid[]) LANGUAGE sql STABLE AS $$
    SELECT array_agg(l.address) FROM (
        SELECT types IS NOT NULL AND (cardinality(types) = 1 OR EXISTS (
            SELECT FROM turnwise.lanes_of_class(queue_name, key, tier, from_at, from_id) ORDER BY head_at, head_id OFFSET 32
        )) AS by_type OFFSET 0
    ) AS search CROSS JOIN LATERAL (
        (
            SELECT * FROM turnwise.lanes_of_class(queue_name, key, tier, from_at, from_id)
            WHERE NOT by_type AND head_at <= moment AND type <> ALL (closed)
              AND (types IS NULL OR type = ANY (types)) AND (capabilities IS NULL OR requires <@ capabilities)
            ORDER BY head_at, head_id LIMIT wanted
        ) UNION ALL (
            SELECT l.* FROM unnest(types) AS task_type CROSS JOIN LATERAL (
                SELECT ctid, head_at, head_id, type, requires, flow FROM turnwise.lanes
                WHERE queue = queue_name AND class_key = key AND priority = tier AND flow = '' AND type = task_type AND head_at >= from_at
                ORDER BY requires OFFSET 0
            ) AS l
            WHERE by_type AND (head_at, head_id) >= (from_at, from_id) AND head_at <= moment AND type <> ALL (closed)
              AND (capabilities IS NULL OR requires <@ capabilities)
            ORDER BY head_at, head_id LIMIT wanted
        )
    ) AS l
$$;

-- A key's own live settings for the queues in `scopes`, as JSON, in the order in which they were set.
CREATE OR REPLACE FUNCTION turnwise.layers_of(scopes text[], key_name text, moment timestamptz)
RETURNS TABLE (layers text) LANGUAGE sql STABLE AS $$
    SELECT json_agg(json_build_array(nullif(queue, ''), key, setting, expires_at) ORDER BY id)::text
    FROM turnwise.key_settings
    WHERE queue = ANY (scopes) AND key = key_name AND (expires_at IS NULL OR expires_at > moment)
$$;

-- Those of the queue and of '', which stands for every queue, that have any key settings.
CREATE OR REPLACE FUNCTION turnwise.scopes_with_settings(queue_name text) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT scope FROM unnest(ARRAY['', queue_name]) AS scope WHERE EXISTS (SELECT FROM turnwise.key_settings WHERE queue = scope OFFSET 0));
END
$$;

CREATE OR REPLACE FUNCTION turnwise.has_caps(queue_name text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM turnwise.key_settings WHERE field = 'max_running' AND queue IN ('', queue_name));
END
$$;

-- The revisions of a queue's governors. Its list also has -1 while operators' limits are among its rulings.
CREATE OR REPLACE FUNCTION turnwise.governors_of(q turnwise.queues) RETURNS bigint[] LANGUAGE sql IMMUTABLE AS $$
    SELECT array_remove(q.governors, -1::bigint)
$$;

-- Rows whose changes add up to a queue's leases as of the reports that are folded.
CREATE OR REPLACE FUNCTION turnwise.folded_leases(queue_name text)
RETURNS TABLE (class_key text, priority smallint, type text, flow text, change integer) LANGUAGE sql STABLE AS $$
    SELECT class_key, priority, type, flow, 1 FROM turnwise.tasks
    WHERE id = ANY (ARRAY(SELECT unnest(task_ids) FROM turnwise.lease_checks WHERE queue = queue_name)) AND state = 'leased'
    UNION ALL
    SELECT class_key, priority, type, flow, 1 FROM turnwise.cancelled_leases WHERE queue = queue_name
    UNION ALL
    SELECT class_key, priority, type, flow, -running_change FROM turnwise.reports WHERE queue = queue_name
$$;

-- A failure rate halves each minute. `model::backlog::faded` is the same rule.
CREATE OR REPLACE FUNCTION turnwise.faded(rate double precision, rated_at timestamptz, moment timestamptz)
RETURNS double precision LANGUAGE sql IMMUTABLE AS $$
    -- The exponent is capped because Postgres raises on underflow.
    SELECT CASE WHEN rate = 0 THEN 0 ELSE rate * power(0.5, least(greatest(date_part('epoch', moment - rated_at), 0) / 60, 100)) END
$$;

-- What a claim needs to know of a key. On a queue with no settings, it is spared the search for them.
CREATE OR REPLACE FUNCTION turnwise.describe_key(
    q turnwise.queues, key text, moment timestamptz, with_running boolean, scopes text[]
) RETURNS TABLE (running bigint, layers text, spent double precision, spent_at timestamptz, rulings text)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN with_running THEN (
               SELECT sum(running) FROM unnest(q.tiers) AS tier, turnwise.find_class(q.queue, key, tier)
           ) END,
           CASE WHEN scopes <> '{}' THEN (SELECT layers FROM turnwise.layers_of(scopes, key, moment)) END,
           spent, at,
           CASE WHEN q.governors <> '{}' THEN (
               SELECT json_agg(r)::text FROM turnwise.rulings AS r
               WHERE queue = q.queue AND kind = 'key' AND name = key AND governor = ANY (q.governors) IS TRUE AND lapses_at > moment
           ) END
    FROM (SELECT) AS one LEFT JOIN LATERAL (
        SELECT spent, at FROM turnwise.rate_buckets WHERE scopes <> '{}' AND queue = q.queue AND class_key = key OFFSET 0
    ) AS bucket ON true
$$;
