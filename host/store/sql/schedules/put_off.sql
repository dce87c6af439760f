SELECT turnwise.put_off_schedule(@name, @problem)
