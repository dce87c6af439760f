INSERT INTO turnwise.paused_queues (queue) VALUES (@queue) ON CONFLICT DO NOTHING
