-- Unpinned: the conditions that are null fall away when Postgres plans it from its arguments.
-- `octet_length` reads only a value's header, so no payload is fetched.
SELECT id, octet_length(payload)::bigint + coalesce(octet_length(last_error), 0)
           + coalesce(octet_length(metadata), 0) + coalesce(octet_length(progress), 0) AS bytes
FROM turnwise.tasks
WHERE id > @after AND id <= @through AND state::text = ANY (@states::text[])
  -- Spelled out so that the index of parked tasks serves.
  AND (@states <> '{parked}' OR parked)
  AND (@ids::bigint[] IS NULL OR id = ANY (@ids))
  AND (@queue::text IS NULL OR queue = @queue)
  AND (@key::text IS NULL OR class_key = @key)
  AND (@type::text IS NULL OR type = @type)
  AND (@flow::text IS NULL OR flow = @flow)
  AND (@batch::bigint IS NULL OR batch = @batch)
  AND (@reason::text IS NULL OR strpos(reason, @reason) > 0)
ORDER BY id LIMIT @limit
