-- Unpinned: it counts every ready task that stands before one task.
SELECT count(*) FILTER (WHERE priority < @priority::smallint) AS in_urgent_tiers,
       count(*) FILTER (WHERE priority = @priority) AS in_tier,
       count(*) FILTER (WHERE priority = @priority AND class_key = @class_key AND flow = @flow) AS in_flow,
       count(DISTINCT flow) FILTER (WHERE priority = @priority AND class_key = @class_key AND flow <> @flow) AS flows,
       (SELECT count(*) FROM turnwise.classes AS other, turnwise.classes AS own
        WHERE (own.queue, own.priority, own.class_key) = (@queue, @priority, @class_key)
          AND other.awake AND other.queue = @queue AND other.priority = @priority AND other.class_key <> ALL (@held)
          AND (other.pass, other.turn) < (own.pass, own.turn)) AS classes
FROM turnwise.tasks
WHERE in_line AND state = 'ready' AND queue = @queue AND available_at <= turnwise.now() AND class_key <> ALL (@held)
  AND (priority, available_at, id) < (@priority, @available_at, @id)
