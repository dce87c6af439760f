INSERT INTO turnwise.unpublished_events (at, kind, queue, reason) VALUES (turnwise.now(), @kind, @queue, @reason)
