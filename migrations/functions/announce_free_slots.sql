-- Leases of these queues have ended. Where a cap may hold tasks back, that is worth a wake-up.
CREATE OR REPLACE FUNCTION turnwise.announce_free_slots(queues text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM turnwise.announce('ready:' || queue_name) FROM unnest(queues) AS queue_name
    WHERE (
        EXISTS (SELECT FROM turnwise.key_settings WHERE field = 'max_running' AND queue IN ('', queue_name) OFFSET 0)
        OR EXISTS (SELECT FROM turnwise.key_settings WHERE field = 'flow_max_running' AND queue IN ('', queue_name) OFFSET 0)
        OR EXISTS (SELECT FROM turnwise.rulings WHERE queue = queue_name AND max_running IS NOT NULL OFFSET 0)
    ) AND (SELECT notify FROM turnwise.deployment WHERE singleton);
END
$$;
