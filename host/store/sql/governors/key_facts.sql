-- Those of the keys that have a class.
SELECT key, greatest(sum(c.running), 0) AS running, min(c.due_at) FILTER (WHERE c.due_at <= @now) AS oldest_ready_at
FROM turnwise.queues AS q, unnest(@keys::text[]) AS key, unnest(q.tiers) AS tier, turnwise.find_class(q.queue, key, tier) AS c
WHERE q.queue = @queue GROUP BY key
