-- A whole dispatch in one round trip, for an idle queue. Where one task is due, and no limit bears
-- on it, a policy has nothing to choose: the task is leased, and virtual time moves on by the stride
-- that the policy last gave its class.
--
-- `finding` is `nothing`, `one` or, if a full dispatch is needed, `choice`. `policy_revision` is null
-- under an ordering policy.
CREATE OR REPLACE FUNCTION turnwise.lease_sole_task(
    queue_name text, revision bigint, policy_revision bigint, types text[], capabilities text[],
    execution uuid, length_us bigint, request text,
    OUT finding text, OUT arrivals bigint, OUT due_in_us bigint, OUT task turnwise.tasks
) LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := turnwise.exact_time();
    q turnwise.queues := turnwise.fold_queue(queue_name, moment, by_age => true, with_reports => false, burst_size => 1, claiming => true);
    t record;
    c record;
    charge jsonb := '{}';
    tiers jsonb := '{}';
BEGIN
    finding := 'choice';
    arrivals := q.arrivals;
    IF q.behind OR q.in_burst OR q.reviewed_revision <> revision OR q.review_at <= moment OR q.governors <> '{}' OR q.policy_revision < policy_revision
        OR revision <> (SELECT d.revision FROM turnwise.deployment AS d WHERE singleton)
        OR EXISTS (SELECT FROM turnwise.claim_requests WHERE queue = queue_name AND request_id = request)
    THEN
        RETURN;
    END IF;

    SELECT * INTO t FROM turnwise.due_in_queue(q, NULL, NULL, NULL, moment) LIMIT 1;
    IF FOUND THEN
        -- A large payload is not sent while the queue is locked.
        IF t.type <> ALL (types) OR NOT t.requires <@ capabilities OR t.bytes > 16384 OR EXISTS (
            SELECT FROM turnwise.key_settings
            WHERE queue IN ('', queue_name) AND key IN ('*', t.class_key) AND field NOT IN ('weight', 'attributes')
        ) OR EXISTS (
            SELECT FROM turnwise.due_in_queue(q, t.priority, t.available_at, t.id + 1, moment) OFFSET 0
        ) THEN
            RETURN;
        END IF;

        SELECT class.*, lane.address AS lane INTO c
        FROM turnwise.find_class(queue_name, t.class_key, t.priority) AS class,
             turnwise.find_lane(queue_name, t.class_key, t.priority, t.type, t.requires, t.flow, class.due_at) AS lane;
        IF NOT FOUND THEN
            -- It was committed after the fold.
            RETURN;
        END IF;
        IF policy_revision IS NOT NULL THEN
            q.virtual_times[t.priority + 1] := greatest(c.pass, q.virtual_times[t.priority + 1]) + coalesce(c.stride, 0);
            charge := jsonb_build_object('pass', q.virtual_times[t.priority + 1], 'turn', q.turns + 1);
            tiers := jsonb_build_object('virtual_times', q.virtual_times, 'turns', q.turns + 1, 'young_starts', 0);
        END IF;
        IF NOT turnwise.close_dispatch(queue_name, moment, jsonb_build_object(
            'tiers', tiers,
            'lanes', jsonb_build_array(jsonb_build_object('address', c.lane, 'from_at', t.available_at, 'from_id', t.id + 1)),
            'classes', jsonb_build_array(charge || jsonb_build_object('address', c.address)),
            'requests', CASE WHEN request IS NOT NULL THEN
                jsonb_build_array(jsonb_build_object('id', request, 'task_ids', ARRAY[t.id], 'execution_ids', ARRAY[execution]))
                ELSE '[]' END
        ), ARRAY[t.id], ARRAY[t.address], ARRAY[execution], ARRAY[length_us], held => false) THEN
            RETURN;
        END IF;
        SELECT * INTO task FROM turnwise.tasks WHERE id = t.id;
        finding := 'one';
    ELSE
        finding := 'nothing';
    END IF;
    due_in_us := date_part('epoch', turnwise.next_due(queue_name, moment) - moment) * 1e6;
END
$$;
