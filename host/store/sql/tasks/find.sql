SELECT {task_columns}, NULL AS result FROM turnwise.tasks WHERE id = ANY (@ids)
UNION ALL
SELECT {task_columns}, result
FROM turnwise.finished,
     (SELECT NULL::timestamptz, NULL::timestamptz, NULL::text, NULL::timestamptz, NULL::bigint)
         AS live_only (leased_at, lease_expires_at, reason, first_failed_at, behind)
WHERE id = ANY (@ids)
