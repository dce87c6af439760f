SELECT name, cron, time_zone, missed, next_at, octet_length(task)::bigint AS task_bytes, turnwise.now() AS now
FROM turnwise.schedules WHERE due_at <= turnwise.now() AND NOT paused
ORDER BY due_at LIMIT @limit FOR UPDATE SKIP LOCKED
