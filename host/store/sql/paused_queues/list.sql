SELECT queue FROM turnwise.paused_queues
