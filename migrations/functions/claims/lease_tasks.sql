-- Leases all the tasks at `addresses`, or none if one has changed or is locked. `ids` ascend, and the
-- execution ids and the lengths are in the same order. `held` means that this transaction has locked
-- the tasks already, and checked their deadlines then.
CREATE OR REPLACE FUNCTION turnwise.lease_tasks(
    queue_name text, ids bigint[], addresses tid[], execution_ids uuid[], lengths_us bigint[], held boolean
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := turnwise.exact_time();
BEGIN
    -- `width_bucket` finds an id's place in the list more cheaply than a join. The subquery copies the
    -- list once; PL/pgSQL would pack it again for each row. After a vacuum another task may have
    -- the address, so the id is checked too.
    IF NOT held AND cardinality(ids) > (
        SELECT count(*) FROM (
            SELECT FROM turnwise.tasks
            WHERE ctid = ANY (addresses) AND id = ids[width_bucket(id, (SELECT ids[:]))]
              AND state = 'ready' AND (deadline IS NULL OR deadline > moment)
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS locked
    ) THEN
        RETURN false;
    END IF;

    IF EXISTS (SELECT FROM turnwise.lane_counts WHERE queue = queue_name) THEN
        UPDATE turnwise.lane_counts AS n SET tasks = n.tasks - taken.tasks
        FROM (
            SELECT n.address, count(*) AS tasks FROM turnwise.tasks AS t CROSS JOIN LATERAL (
                SELECT ctid AS address FROM turnwise.lane_counts AS n
                WHERE (n.queue, n.class_key, n.priority, n.type, n.requires, n.flow) = (t.queue, t.class_key, t.priority, t.type, t.requires, t.flow)
                  AND (t.available_at, t.id) < (n.before_at, n.before_id) OFFSET 0
            ) AS n
            WHERE t.ctid = ANY (addresses) GROUP BY n.address
        ) AS taken
        WHERE n.ctid = taken.address;
    END IF;

    WITH leased AS (
        UPDATE turnwise.tasks
        SET state = 'leased', attempts = attempts + 1, outcome = NULL, leased_at = moment,
            (execution_id, lease_length, lease_expires_at) = (
                SELECT execution_ids[place], lengths_us[place] * interval '1 microsecond', moment + least(lengths_us[place] * interval '1 microsecond', timeout)
                FROM (SELECT width_bucket(id, (SELECT ids[:])) AS place OFFSET 0) AS found
            )
        WHERE ctid = ANY (addresses)
        RETURNING class_key, priority, type, flow, timeout, greatest(available_at, enqueued_at) AS due_at
    ), reported AS (
        INSERT INTO turnwise.reports (at, queue, class_key, priority, type, flow, started, running_change, executions, failures, run_us, wait_us)
        SELECT moment, queue_name, class_key, priority, type, flow, count(*), count(*), 0, 0, 0,
               greatest(date_part('epoch', sum(moment - due_at)), 0) * 1e6
        FROM leased GROUP BY class_key, priority, type, flow
    )
    -- Most tasks end within 10 seconds, and a check then forgets them however long their leases were.
    -- A list of 200 fits in its row.
    INSERT INTO turnwise.lease_checks (check_at, queue, task_ids)
    SELECT moment + least(
               (SELECT min(length) FROM unnest(lengths_us[first:first + 199]) AS length) * interval '1 microsecond',
               (SELECT min(timeout) FROM leased), interval '10 seconds'
           ), queue_name, ids[first:first + 199]
    FROM generate_series(1, cardinality(ids), 200) AS first;
    RETURN true;
END
$$;
