-- With `NOT paused`, the planner could walk the index of ticking schedules.
UPDATE turnwise.schedules SET paused = true WHERE name = @name AND paused::integer = 0
