-- Leases of these queues have ended. Where a cap may hold tasks back, that is worth a wake-up.
CREATE OR REPLACE FUNCTION turnwise.announce_free_slots(queues text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM turnwise.announce('ready:' || queue_name) FROM unnest(queues) AS queue_name
    WHERE (turnwise.has_caps(queue_name) OR EXISTS (SELECT FROM turnwise.rulings WHERE queue = queue_name AND max_running IS NOT NULL OFFSET 0))
      AND (SELECT notify FROM turnwise.deployment WHERE singleton);
END
$$;
