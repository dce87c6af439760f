UPDATE turnwise.schedules SET paused = true WHERE name = @name
