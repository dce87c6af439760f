SELECT {task_columns} FROM turnwise.tasks WHERE id = ANY (@ids::bigint[]) AND state = 'leased'
