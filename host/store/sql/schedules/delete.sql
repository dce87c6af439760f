DELETE FROM turnwise.schedules WHERE name = ANY (@names)
