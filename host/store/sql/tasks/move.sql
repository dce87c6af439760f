-- Gives locked tasks their new live states, and does all that must go with that.
WITH moved AS (
    UPDATE turnwise.tasks AS t
    SET state = n.state::turnwise.live_state, available_at = n.available_at,
        attempts = n.attempts, first_failed_at = n.first_failed_at, outcome = n.outcome,
        reason = n.reason, last_error = n.last_error, error_kind = n.last_error_kind, lease_expires_at = NULL, lease_length = NULL,
        last_logged = CASE WHEN n.was = 'leased' THEN coalesce(t.last_logged, 0) + 1 ELSE t.last_logged END
    FROM unnest(
        @ids::bigint[], @old_states::text[], @states::text[], @available_ats::timestamptz[],
        @attempts::integer[], @first_failed_ats::timestamptz[],
        @outcomes::text[], @reasons::text[], @last_errors::text[], @last_error_kinds::text[],
        @events::text[], @error_kinds::text[], @costs::bigint[]
    ) AS n (id, was, state, available_at, attempts, first_failed_at, outcome, reason, last_error, last_error_kind, event, error_kind, cost)
    CROSS JOIN LATERAL (SELECT ctid AS address FROM turnwise.tasks WHERE id = n.id OFFSET 0) AS found
    WHERE t.ctid = found.address
    RETURNING t.id, t.queue, t.priority, t.class_key, t.type, t.requires, t.flow, t.ordered, t.batch, t.unique_key, t.behind, t.execution_id,
              t.leased_at, n.was, n.state, n.available_at, n.event, n.error_kind, n.cost, coalesce(n.reason, n.last_error) AS reason,
              t.last_logged, n.outcome, n.last_error, n.last_error_kind, n.outcome IN ('failed', 'expired') AS has_failed
), no_longer_waiting AS (
    DELETE FROM turnwise.retries WHERE task_id = ANY (ARRAY(SELECT id FROM moved WHERE was = 'retry_wait'))
), remembered AS (
    INSERT INTO turnwise.attempts (task_id, number, execution_id, started_at, ended_at, outcome, error, error_kind)
    SELECT id, last_logged, execution_id, leased_at, turnwise.now(), outcome,
           CASE WHEN has_failed THEN last_error END, CASE WHEN has_failed THEN last_error_kind END
    FROM moved WHERE was = 'leased'
), forgotten AS (
    -- A task may snooze for ever, so only its latest 1,000 are kept.
    DELETE FROM turnwise.attempts WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM turnwise.attempts WHERE task_id = id AND number = last_logged - 1000)
        FROM moved WHERE last_logged > 1000
    ))
), marked AS (
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, available_at, task_id, announce)
    SELECT queue, priority, class_key, type, requires, flow, min(available_at), min(id),
           (SELECT notify FROM turnwise.deployment WHERE singleton)
    FROM moved WHERE state = 'ready' GROUP BY queue, priority, class_key, type, requires, flow
), reported AS (
    -- A release or a worker's shutdown frees the slot, but has no error kind, and is no execution.
    INSERT INTO turnwise.reports (at, queue, priority, class_key, type, flow, error_kind, running_change, executions, failures, run_us, cost)
    SELECT turnwise.now(), queue, priority, class_key, type, flow, coalesce(error_kind, ''), -count(*), count(error_kind), count(error_kind),
           greatest(sum(date_part('epoch', turnwise.now() - leased_at)) FILTER (WHERE error_kind IS NOT NULL), 0) * 1e6, coalesce(sum(cost), 0)
    FROM moved WHERE was = 'leased' GROUP BY queue, priority, class_key, type, flow, error_kind
), logged AS (
    INSERT INTO turnwise.unpublished_events (at, task_id, execution_id, kind, queue, reason)
    SELECT turnwise.now(), id, execution_id, event, queue, CASE WHEN state <> 'ready' THEN reason END
    FROM moved WHERE event IS NOT NULL
)
-- A marker announces itself.
SELECT turnwise.announce_free_slots(ARRAY(SELECT DISTINCT queue FROM moved WHERE was = 'leased' AND state <> 'ready')), turnwise.follow_up((
    SELECT array_agg(ROW(id, was, state, queue, class_key, priority, flow, ordered, unique_key, batch, behind, false)::turnwise.departure)
    FROM moved WHERE state = 'parked' AND (unique_key IS NOT NULL OR batch IS NOT NULL)
))
