-- What must follow when tasks that have a unique key, an order or a batch are done, cancelled or parked.
-- Other tasks are not passed here, and so pay nothing for it.
CREATE OR REPLACE FUNCTION turnwise.follow_up(departures turnwise.departure[]) RETURNS void
LANGUAGE plpgsql STRICT AS $$
BEGIN
    WITH unique_keys_freed AS (
        DELETE FROM turnwise.unique_keys WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM turnwise.unique_keys AS u
                    WHERE u.queue = d.queue AND u.class_key = d.class_key AND u.unique_key = d.unique_key AND u.task_id = d.id)
            FROM unnest(departures) AS d WHERE unique_key IS NOT NULL
        ))
    ), marked AS (
        INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, ordered, available_at, task_id, announce)
        SELECT queue, min(priority), class_key, '', '{}', flow, true, turnwise.now(), min(id),
               (SELECT notify FROM turnwise.deployment WHERE singleton)
        FROM unnest(departures) WHERE ordered AND state <> 'parked' GROUP BY queue, class_key, flow
    )
    INSERT INTO turnwise.batch_notes (batch, done, parked, cancelled)
    SELECT batch, count(*) FILTER (WHERE state = 'done'),
           count(*) FILTER (WHERE state = 'parked') - count(*) FILTER (WHERE was = 'parked'), count(*) FILTER (WHERE state = 'cancelled')
    FROM unnest(departures) WHERE batch IS NOT NULL GROUP BY batch;
END
$$;
