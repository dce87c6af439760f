-- What must follow when tasks that have a unique key, an order, a batch or a history are done, cancelled
-- or parked. Other tasks are not passed here, and so pay nothing for it.
CREATE OR REPLACE FUNCTION turnwise.follow_up(departures turnwise.departure[]) RETURNS void
LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM turnwise.free_unique_keys(departures) WHERE EXISTS (SELECT FROM unnest(departures) WHERE unique_key IS NOT NULL);
    WITH forgotten AS (
        DELETE FROM turnwise.attempts WHERE task_id = ANY (ARRAY(SELECT id FROM unnest(departures) WHERE leaves_attempts))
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
