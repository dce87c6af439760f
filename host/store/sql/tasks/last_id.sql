SELECT CASE WHEN is_called THEN last_value ELSE 0 END AS id FROM turnwise.task_ids
