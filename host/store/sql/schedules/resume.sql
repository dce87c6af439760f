UPDATE turnwise.schedules SET paused = false, next_at = @next_at, due_at = @next_at, error = NULL WHERE name = @name
