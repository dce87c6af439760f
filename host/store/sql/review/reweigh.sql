-- Rescales the debt of each class whose weight is no longer the one that it was charged at. A null
-- weight is the one that its task asked for.
WITH indebted AS MATERIALIZED (
    SELECT c.address, n.weight, q.virtual_times[tier + 1] AS virtual_time
    FROM turnwise.queues AS q, unnest(@keys::text[], @weights::smallint[]) AS n (key, weight), unnest(q.tiers) AS tier,
         turnwise.find_class(q.queue, n.key, tier) AS c
    WHERE q.queue = @queue AND c.pass > q.virtual_times[tier + 1]
), rescaled AS (
    UPDATE turnwise.classes AS c
    SET weight = coalesce(n.weight, c.task_weight), version = DEFAULT,
        pass = least(virtual_time + (c.pass - virtual_time)::numeric * c.weight / coalesce(n.weight, c.task_weight), 1::bigint << 62)
    FROM indebted AS n WHERE c.ctid = n.address AND c.weight <> coalesce(n.weight, c.task_weight)
    RETURNING priority, pass
)
UPDATE turnwise.queues AS q
SET lowest_passes = ARRAY(
    SELECT least(q.lowest_passes[tier + 1], (SELECT min(pass) FROM rescaled WHERE priority = tier)) FROM generate_series(0, 9) AS tier
)
WHERE queue = @queue AND EXISTS (TABLE rescaled)
