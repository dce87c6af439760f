-- Only while it still waits: once the migration has ended, its backend serves others.
SELECT pg_cancel_backend(@pid) WHERE cardinality(pg_blocking_pids(@pid)) > 0
