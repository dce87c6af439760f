-- The one place where tasks end. Whatever must happen when a task is done or cancelled belongs here.
--
-- `end_state` is `done` or `cancelled`. With `execution_ids`, a task ends only while it is leased to the
-- execution at the same place; with null, in whichever state it is. `costs`, if any are given, are in
-- the same order too. `results` has the JSON text of each result under its execution's id. `keep` is whether
-- finished tasks are retained. With `skip_locked`, a task that another transaction holds is left alone, not
-- waited for.
--
-- Returns the places in `ids`, from 1, of those that did not end.
-- It may run in the application's transaction, so the planner settings are its own and end with the call.
CREATE OR REPLACE FUNCTION turnwise.end_tasks(
    ids bigint[], execution_ids uuid[], costs bigint[], end_state text, keep boolean, skip_locked boolean, results jsonb = NULL
) RETURNS integer[]
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET jit = off
AS $$
DECLARE
    moment constant timestamptz := turnwise.now();
    completing constant boolean := end_state = 'done';
    reachable bigint[] := ids;
    cost_by_execution jsonb;
    missed integer[];
    with_free_slots text[];
    departures turnwise.departure[];
BEGIN
    IF skip_locked THEN
        reachable := ARRAY(SELECT id FROM turnwise.tasks WHERE id = ANY (ids) FOR UPDATE SKIP LOCKED);
    END IF;
    IF costs IS NOT NULL THEN
        SELECT jsonb_object_agg(execution_id, cost) INTO cost_by_execution FROM unnest(execution_ids, costs) AS given (execution_id, cost);
    END IF;

    WITH ended AS (
        DELETE FROM turnwise.tasks
        WHERE id = ANY (reachable) AND (
            execution_ids IS NULL
            -- Under the OR, the leases stay a hashed filter; as a join, their plan would rest on statistics.
            OR state = 'leased' AND (id, execution_id) IN (SELECT * FROM unnest(ids, execution_ids))
        )
        RETURNING *, CASE WHEN costs IS NOT NULL THEN (cost_by_execution ->> execution_id::text)::bigint END AS cost
    ), no_longer_waiting AS (
        DELETE FROM turnwise.retries
        WHERE task_id = ANY (ARRAY(SELECT id FROM ended WHERE state = 'retry_wait'))
    ), reported AS (
        INSERT INTO turnwise.reports (at, queue, priority, class_key, type, flow, running_change, executions, failures, run_us, cost)
        SELECT moment, queue, priority, class_key, type, flow, -count(*), count(*), 0,
               greatest(sum(date_part('epoch', moment - leased_at)), 0) * 1e6, sum(coalesce(cost, 1)::float8)
        FROM ended WHERE completing GROUP BY queue, priority, class_key, type, flow
        RETURNING queue
    ), still_running AS (
        INSERT INTO turnwise.cancelled_leases (task_id, expires_at, execution_id, priority, queue, class_key, type, flow, ordered)
        SELECT id, lease_expires_at, execution_id, priority, queue, class_key, type, flow, ordered
        FROM ended WHERE NOT completing AND state = 'leased'
    ), marked AS (
        -- So that no count of a lane still includes them.
        INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, available_at, task_id, announce)
        SELECT queue, priority, class_key, type, requires, flow, min(available_at), min(id), false
        FROM ended WHERE NOT completing AND state = 'ready' AND in_line GROUP BY queue, priority, class_key, type, requires, flow
    ), kept AS (
        INSERT INTO turnwise.finished (
            id, finished_at, enqueued_at, available_at, deadline, started_at, parent, execution_id, attempts,
            priority, fairness_weight, state, queue, type, fairness_key, requires, unique_key,
            outcome, last_error, payload, cost, flow, ordered,
            batch, timeout, max_attempts, last_logged, metadata, progress, error_kind, result
        )
        SELECT id, moment, enqueued_at, available_at, deadline, leased_at, parent, execution_id, attempts,
               priority, fairness_weight, end_state, queue, type, fairness_key, requires, unique_key,
               CASE WHEN completing THEN 'completed' ELSE outcome END, last_error, payload, cost, flow, ordered,
               batch, timeout, max_attempts, last_logged, metadata, progress, error_kind,
               CASE WHEN results IS NOT NULL THEN results ->> execution_id::text END
        FROM ended WHERE keep
    ), logged AS (
        -- Without retention a completion leaves no trace, which is what makes that the fastest.
        INSERT INTO turnwise.unpublished_events (at, kind, queue, task_ids, execution_ids)
        SELECT moment, end_state, queue, array_agg(id), array_agg(execution_id) FROM ended WHERE keep OR NOT completing GROUP BY queue
    )
    SELECT ARRAY(
        SELECT place FROM unnest(ids, execution_ids) WITH ORDINALITY AS asked (id, execution_id, place)
        -- The first condition spares the search when all have ended, as they nearly always have.
        WHERE (SELECT count(*) FROM ended) < cardinality(ids) AND CASE
            WHEN execution_ids IS NULL THEN id NOT IN (SELECT id FROM ended)
            ELSE (id, execution_id) NOT IN (SELECT id, execution_id FROM ended)
        END
    ), ARRAY(SELECT DISTINCT queue FROM reported), (
        SELECT array_agg(ROW(
            id, state, end_state, queue, class_key, priority, flow, ordered, unique_key, batch, behind, last_logged IS NOT NULL AND NOT keep
        )::turnwise.departure)
        FROM ended WHERE unique_key IS NOT NULL OR ordered OR batch IS NOT NULL OR last_logged IS NOT NULL AND NOT keep
    )
    INTO missed, with_free_slots, departures;
    IF departures IS NOT NULL THEN
        PERFORM turnwise.follow_up(departures);
    END IF;
    PERFORM turnwise.announce_free_slots(with_free_slots);
    RETURN missed;
END
$$;
