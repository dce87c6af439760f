-- A range, for the same reason as in lock_members.sql.
SELECT id FROM turnwise.tasks WHERE batch BETWEEN @batch AND @batch ORDER BY batch, id LIMIT @limit FOR UPDATE SKIP LOCKED
