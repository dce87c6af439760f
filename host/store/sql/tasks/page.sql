-- Unpinned: the conditions that are null fall away when Postgres plans it from its arguments.
-- `octet_length` reads only a value's header, so no payload is fetched.
SELECT id, octet_length(payload)::bigint + coalesce(octet_length(last_error), 0)
           + coalesce(octet_length(metadata), 0) + coalesce(octet_length(progress), 0) AS bytes
FROM turnwise.tasks
WHERE id > @after AND id <= @through AND state::text = ANY (@states::text[])
  -- Spelled out so that the index of parked tasks serves.
  AND (@states <> '{parked}' OR parked)
  AND {selected}
ORDER BY id LIMIT @limit
