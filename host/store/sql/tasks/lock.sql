SELECT {task_columns} FROM turnwise.tasks WHERE id = ANY (@ids) ORDER BY id FOR UPDATE
