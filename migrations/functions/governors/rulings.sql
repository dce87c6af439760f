-- The rulings in force on a queue as a whole and on its types, as JSON.
CREATE OR REPLACE FUNCTION turnwise.queue_rulings(q turnwise.queues, moment timestamptz) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT json_agg(r)::text FROM turnwise.rulings AS r
        WHERE queue = q.queue AND kind > 'key' AND governor = ANY (q.governors) IS TRUE AND lapses_at > moment
    );
END
$$;

-- The types of which no task may start. The host would pass over them too, but only after reading them.
CREATE OR REPLACE FUNCTION turnwise.closed_types(q turnwise.queues, moment timestamptz) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT name FROM turnwise.rulings
        WHERE queue = q.queue AND kind = 'type' AND governor = ANY (q.governors) IS TRUE AND lapses_at > moment
          AND (starts_left = 0 OR max_running <= coalesce((q.running_by_type -> name)::bigint, 0) OR (meter ->> 'opens_at')::timestamptz > moment)
    );
END
$$;

-- Writes one governor's new rulings, and removes those in `lifted`. It needs the queue's lock. Returns
-- whether tasks may have become claimable.
--
-- Claims went on while the governor was asked. The starts that it has not been shown come off its limits.
CREATE OR REPLACE FUNCTION turnwise.store_rulings(queue_name text, revision bigint, ruled jsonb, lifted jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    q turnwise.queues := (SELECT stored FROM turnwise.find_queue(queue_name));
    opened boolean := EXISTS (
        SELECT FROM turnwise.rulings
        WHERE queue = queue_name AND kind IN ('queue', 'type') AND governor = revision AND (starts_left IS NOT NULL OR max_running IS NOT NULL)
    );
    unshown jsonb;
    spent jsonb;
    held tid[];
BEGIN
    IF ruled @? '$[*] ? (@.starts_left > 0)' THEN
        SELECT jsonb_object_agg(subject, started) INTO unshown FROM (
            SELECT subject, sum(started) AS started FROM (
                SELECT key, type, started FROM turnwise.usage_log, unnest(entries) WHERE queue = queue_name
                UNION ALL
                SELECT class_key, type, started FROM turnwise.reports WHERE queue = queue_name
            ) AS starts, unnest(ARRAY['key' || key, 'type' || type, 'queue']) AS subject
            WHERE started > 0 GROUP BY subject
        ) AS sums;
    END IF;

    -- A key with no start left is held at once, so that no claim has to read it to find that out.
    WITH stored AS (
        INSERT INTO turnwise.rulings (queue, kind, name, governor, price, max_running, starts_left, reserves, reason, lapses_at, idle_since)
        SELECT queue_name, kind, name, revision, price, max_running,
               starts_left - least(starts_left, coalesce((unshown -> (kind || name))::bigint, 0)), reserves, reason, lapses_at, idle_since
        FROM jsonb_populate_recordset(NULL::turnwise.rulings, ruled)
        ON CONFLICT (queue, kind, name, governor) DO UPDATE
        SET price = excluded.price, max_running = excluded.max_running, starts_left = excluded.starts_left,
            reserves = excluded.reserves, reason = excluded.reason, lapses_at = excluded.lapses_at
        RETURNING kind, name, starts_left, lapses_at
    )
    SELECT jsonb_agg(jsonb_build_object('key', name, 'until', lapses_at)) INTO spent FROM stored WHERE kind = 'key' AND starts_left = 0;

    DELETE FROM turnwise.rulings WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM turnwise.rulings WHERE (queue, kind, name, governor) = (queue_name, l.kind, l.name, revision))
        FROM jsonb_to_recordset(lifted) AS l (kind text, name text)
    ));

    -- `wake_at` is null only while no class is held.
    IF q.wake_at IS NOT NULL THEN
        held := ARRAY(
            SELECT c.address
            FROM jsonb_to_recordset(ruled || lifted) AS r (kind text, name text, starts_left bigint), unnest(q.tiers) AS tier,
                 turnwise.find_class(queue_name, r.name, tier) AS c
            WHERE r.kind = 'key' AND r.starts_left IS DISTINCT FROM 0 AND c.held_until IS NOT NULL
        );
        IF cardinality(held) > 0 THEN
            q := turnwise.end_holds(q, held);
            opened := true;
        END IF;
    END IF;
    IF spent IS NOT NULL THEN
        q := turnwise.hold_keys(q, spent);
    END IF;
    IF spent IS NOT NULL OR cardinality(held) > 0 THEN
        PERFORM turnwise.save_queue(q);
    END IF;
    IF opened THEN
        PERFORM turnwise.announce('ready:' || queue_name) FROM turnwise.deployment WHERE singleton AND notify;
    END IF;
    RETURN opened;
END
$$;

-- Makes `limits` the operators' rulings on a queue and its types. It needs the queue's lock.
CREATE OR REPLACE FUNCTION turnwise.impose_limits(queue_name text, limits jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    q constant turnwise.queues := (SELECT stored FROM turnwise.find_queue(queue_name));
BEGIN
    IF q.queue IS NULL THEN
        RETURN;
    END IF;
    DELETE FROM turnwise.rulings WHERE queue = queue_name AND kind > 'key' AND governor = -1 IS TRUE;
    INSERT INTO turnwise.rulings (queue, kind, name, governor, price, max_running, starts_left, reason, lapses_at, idle_since, meter)
    SELECT queue_name, kind, name, governor, price, max_running, starts_left, reason, lapses_at, idle_since, meter
    FROM jsonb_populate_recordset(NULL::turnwise.rulings, limits);
    UPDATE turnwise.queues SET governors = turnwise.governors_of(q) || CASE WHEN limits <> '[]' THEN '{-1}'::bigint[] END WHERE queue = queue_name;
    IF q.governors = '{}' THEN
        PERFORM turnwise.recount_types(queue_name);
    END IF;
END
$$;
