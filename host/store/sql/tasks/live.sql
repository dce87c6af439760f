SELECT id FROM turnwise.tasks WHERE id = ANY (@ids::bigint[]) AND NOT parked
