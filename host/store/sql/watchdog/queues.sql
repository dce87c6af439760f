-- Where nobody claims, nothing new can stall.
SELECT queue FROM turnwise.queues AS q
WHERE claimed_at > turnwise.now() - interval '5 minutes' OR EXISTS (SELECT FROM turnwise.stalls WHERE queue = q.queue OFFSET 0)
