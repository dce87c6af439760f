SELECT {task_columns} FROM turnwise.tasks WHERE id = ANY (@ids)
UNION ALL
SELECT {task_columns}
FROM turnwise.finished,
     (SELECT NULL::timestamptz, NULL::text, NULL::timestamptz) AS live_only (lease_expires_at, reason, first_failed_at)
WHERE id = ANY (@ids)
