INSERT INTO turnwise.unique_keys (queue, class_key, unique_key, task_id)
VALUES (@queue, @class_key, @unique_key, @id)
ON CONFLICT DO NOTHING
