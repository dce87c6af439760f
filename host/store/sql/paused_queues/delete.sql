DELETE FROM turnwise.paused_queues WHERE queue = @queue
