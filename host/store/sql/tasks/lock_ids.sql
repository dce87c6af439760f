SELECT id FROM turnwise.tasks WHERE id = ANY (@ids) AND state::text = ANY (@states) ORDER BY id FOR UPDATE
