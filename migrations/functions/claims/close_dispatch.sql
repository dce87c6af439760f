-- Writes all that a dispatch decided, or nothing if one of its tasks could not be leased.
-- `decisions` is a `store::dispatch::Decisions`; the other arguments are those of `lease_tasks`.
CREATE OR REPLACE FUNCTION turnwise.close_dispatch(
    queue_name text, moment timestamptz, decisions jsonb,
    ids bigint[], addresses tid[], execution_ids uuid[], lengths_us bigint[], held boolean
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    q turnwise.queues;
    stored turnwise.queues;
BEGIN
    IF cardinality(ids) > 0 AND NOT turnwise.lease_tasks(queue_name, ids, addresses, execution_ids, lengths_us, held) THEN
        RETURN false;
    END IF;

    IF decisions -> 'requests' <> '[]' THEN
        INSERT INTO turnwise.claim_requests (queue, request_id, claimed_at, task_ids, execution_ids)
        SELECT queue_name, r.id, moment, r.task_ids, r.execution_ids
        FROM jsonb_to_recordset(decisions -> 'requests') AS r (id text, task_ids bigint[], execution_ids uuid[])
        ON CONFLICT (queue, request_id) DO UPDATE
        SET claimed_at = excluded.claimed_at, task_ids = excluded.task_ids, execution_ids = excluded.execution_ids;
    END IF;

    IF decisions -> 'buckets' <> '[]' THEN
        INSERT INTO turnwise.rate_buckets (queue, class_key, at, spent, full_at)
        SELECT queue_name, b.key, moment, b.spent, b.full_at
        FROM jsonb_to_recordset(decisions -> 'buckets') AS b (key text, spent double precision, full_at timestamptz)
        ON CONFLICT (queue, class_key) DO UPDATE SET spent = excluded.spent, at = excluded.at, full_at = excluded.full_at;
    END IF;

    IF decisions -> 'rulings' <> '[]' THEN
        INSERT INTO turnwise.rulings (queue, kind, name, governor, price, max_running, starts_left, reserves, reason, lapses_at, idle_since, meter)
        SELECT queue_name, kind, name, governor, price, max_running, starts_left, reserves, reason, lapses_at, idle_since, meter
        FROM jsonb_populate_recordset(NULL::turnwise.rulings, decisions -> 'rulings')
        ON CONFLICT (queue, kind, name, governor) DO UPDATE
        SET price = excluded.price, max_running = excluded.max_running, starts_left = excluded.starts_left,
            reason = excluded.reason, lapses_at = excluded.lapses_at, idle_since = excluded.idle_since, meter = excluded.meter;
    END IF;

    IF decisions -> 'rescued' <> '[]' THEN
        -- The watchdog may hold a row. It names a task that is no longer ready, and so does no harm.
        UPDATE turnwise.stalls SET task_id = NULL, rescued_at = turnwise.exact_time() WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM turnwise.stalls
            WHERE queue = queue_name AND task_id IS NOT NULL AND decisions -> 'rescued' @> to_jsonb(task_id) FOR UPDATE SKIP LOCKED
        ));
    END IF;

    IF decisions -> 'classes' = '[]' AND decisions -> 'holds' = '[]' AND NOT decisions ? 'tiers' THEN
        RETURN true;
    END IF;
    q := (SELECT found.stored FROM turnwise.find_queue(queue_name) AS found);
    stored := q;
    q := turnwise.settle_classes(q, moment, decisions -> 'lanes', decisions -> 'classes', decisions -> 'turns');

    IF decisions -> 'holds' <> '[]' THEN
        q := turnwise.hold_keys(q, decisions -> 'holds');
    END IF;

    q := jsonb_populate_record(q, coalesce(decisions -> 'tiers', '{}'));
    IF q IS DISTINCT FROM stored THEN
        PERFORM turnwise.save_queue(q);
    END IF;
    RETURN true;
END
$$;

-- When a claim that found nothing at `moment` might find something: a delay or a hold ends, or a rate allows a start.
CREATE OR REPLACE FUNCTION turnwise.next_due(queue_name text, moment timestamptz) RETURNS timestamptz
LANGUAGE plpgsql AS $$
BEGIN
    RETURN least(
        (SELECT min(available_at) FROM turnwise.find_queue(queue_name) AS q, unnest((q.stored).tiers) AS tier CROSS JOIN LATERAL (
            SELECT available_at FROM turnwise.ready_in_tier(queue_name, tier, moment, 9223372036854775807, moment)
            ORDER BY available_at, id LIMIT 1
        ) AS t),
        (SELECT held_until FROM turnwise.classes WHERE queue = queue_name AND held_until > moment AND held_until < 'infinity'
         ORDER BY held_until LIMIT 1),
        (SELECT min(opens_at) FROM turnwise.rulings, CAST(meter ->> 'opens_at' AS timestamptz) AS opens_at
         WHERE queue = queue_name AND kind > 'key' AND opens_at > moment)
    );
END
$$;
