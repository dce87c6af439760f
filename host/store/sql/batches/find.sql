SELECT * FROM turnwise.batch_status(@id)
