SELECT * FROM turnwise.schedules WHERE name = @name
