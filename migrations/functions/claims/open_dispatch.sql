-- Brings a queue up to date for a dispatch, and says how it stands. `layers` are every key's defaults.
CREATE OR REPLACE FUNCTION turnwise.open_dispatch(
    queue_name text, by_age boolean, burst_size integer,
    OUT moment timestamptz, OUT revision bigint, OUT virtual_times bigint[], OUT turns bigint, OUT policy_revision bigint,
    OUT arrivals bigint, OUT behind boolean, OUT in_burst boolean, OUT needs_review boolean, OUT layers text,
    OUT young_starts integer, OUT reserved integer[], OUT rescue_pause integer, OUT has_overdue boolean,
    OUT governors bigint[], OUT rulings text, OUT running_by_type text
) LANGUAGE plpgsql AS $$
DECLARE
    -- An ordering policy is not shown what runs, so there only a cap needs the reports at once.
    with_reports constant boolean := NOT by_age OR turnwise.has_caps(queue_name);
    q turnwise.queues;
BEGIN
    moment := turnwise.exact_time();
    q := turnwise.fold_queue(queue_name, moment, by_age, with_reports, burst_size, claiming => true);
    young_starts := q.young_starts;
    reserved := q.reserved;
    rescue_pause := q.rescue_pause;
    governors := turnwise.governors_of(q);
    IF q.governors <> '{}' THEN
        rulings := turnwise.queue_rulings(q, moment);
        running_by_type := q.running_by_type;
    END IF;
    SELECT d.revision, q.virtual_times, q.turns, q.policy_revision, q.arrivals, q.behind, q.in_burst,
           q.reviewed_revision <> d.revision OR q.review_at <= moment, defaults.layers,
           EXISTS (SELECT FROM turnwise.stalls WHERE queue = queue_name AND task_id IS NOT NULL ORDER BY since OFFSET 0)
    INTO revision, virtual_times, turns, policy_revision, arrivals, behind, in_burst, needs_review, layers, has_overdue
    FROM turnwise.deployment AS d, turnwise.layers_of(ARRAY['', queue_name], '*', moment) AS defaults WHERE d.singleton;
END
$$;
