-- A hold that is over is ended by the next fold, which goes in pages. Null for `keys` means every key.
WITH held AS (
    SELECT c.address FROM turnwise.queues AS q, unnest(@keys::text[]) AS key, unnest(q.tiers) AS tier, turnwise.find_class(q.queue, key, tier) AS c
    WHERE q.queue = @queue AND c.held_until IS NOT NULL
    UNION ALL
    SELECT ctid FROM turnwise.classes WHERE @keys IS NULL AND queue = @queue AND held_until IS NOT NULL
), over AS (
    UPDATE turnwise.classes SET held_until = '-infinity', version = DEFAULT WHERE ctid = ANY (ARRAY(TABLE held))
)
UPDATE turnwise.queues SET wake_at = '-infinity' WHERE queue = @queue AND EXISTS (TABLE held)
