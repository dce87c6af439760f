SELECT id FROM turnwise.tasks
WHERE ctid = ANY (@addresses::text[]::tid[]) AND (id, ctid::text) IN (SELECT * FROM unnest(@ids::bigint[], @addresses)) IS TRUE
  AND state = 'ready' AND (deadline IS NULL OR deadline > turnwise.now())
FOR NO KEY UPDATE SKIP LOCKED
