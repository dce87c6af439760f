-- Counts a queue's leases by type afresh. It needs the queue's lock.
CREATE OR REPLACE FUNCTION turnwise.recount_types(queue_name text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE turnwise.queues SET running_by_type = (
        SELECT coalesce(jsonb_object_agg(type, running), '{}') FROM (
            SELECT type, sum(change) AS running FROM turnwise.folded_leases(queue_name) WHERE type <> '' GROUP BY type HAVING sum(change) <> 0
        ) AS sums
    ) WHERE queue = queue_name AND governors <> '{}';
END
$$;

-- Says whose rulings count on a queue, which ends those of any other. It needs the queue's lock, and
-- does nothing if the deployment is no longer at the `revision` that the caller knows. Returns whether
-- it changed anything.
CREATE OR REPLACE FUNCTION turnwise.appoint_governors(queue_name text, appointed bigint[], revision bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    earlier constant bigint[] := coalesce((SELECT turnwise.governors_of(stored) FROM turnwise.find_queue(queue_name)), '{}');
BEGIN
    IF earlier = appointed OR revision <> (SELECT d.revision FROM turnwise.deployment AS d WHERE singleton) THEN
        RETURN false;
    END IF;
    INSERT INTO turnwise.queues AS q (queue, governors) VALUES (queue_name, appointed)
    ON CONFLICT (queue) DO UPDATE SET governors = appointed || CASE WHEN -1 = ANY (q.governors) THEN '{-1}'::bigint[] END, running_by_type = '{}';
    PERFORM turnwise.recount_types(queue_name);

    IF NOT earlier <@ appointed THEN
        -- A hold that is over is ended by the next fold, which goes in pages.
        UPDATE turnwise.classes SET held_until = '-infinity', version = DEFAULT WHERE queue = queue_name AND held_until IS NOT NULL;
        UPDATE turnwise.queues SET wake_at = '-infinity' WHERE queue = queue_name;
    END IF;
    IF appointed = '{}' THEN
        -- A tick may hold some of the rows, and be waiting for the queue's lock.
        DELETE FROM turnwise.usage_log WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM turnwise.usage_log WHERE queue = queue_name FOR UPDATE SKIP LOCKED
        ));
    END IF;
    RETURN true;
END
$$;
