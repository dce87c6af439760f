SELECT id FROM turnwise.tasks WHERE state = 'leased' AND lease_expires_at <= turnwise.now()
