SELECT key.rulings FROM turnwise.queues AS q, turnwise.describe_key(q, @key::text, turnwise.now(), false, '{}') AS key
WHERE q.queue = @queue
