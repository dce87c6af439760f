-- Unpinned: it counts every live task that a cancel or a redrive would change.
SELECT count(*) AS tasks, max(id) AS newest FROM turnwise.tasks
-- In a subquery, so that the names are cast once and not for each row.
WHERE state = ANY (ARRAY(SELECT unnest(@states::text[])::turnwise.live_state))
  -- Spelled out so that the index of parked tasks serves.
  AND (@states <> '{parked}' OR parked)
  AND (@through::bigint IS NULL OR id <= @through)
  AND {selected}
