-- The filters of a `Selection`, which lists, counts and changes share. `Tx::selecting` binds them.
-- Those that are null fall away when Postgres plans the statement from its arguments.
(@ids::bigint[] IS NULL OR id = ANY (@ids))
AND (@queue::text IS NULL OR queue = @queue)
AND (@key::text IS NULL OR class_key = @key)
AND (@type::text IS NULL OR type = @type)
AND (@flow::text IS NULL OR flow = @flow)
AND (@batch::bigint IS NULL OR batch = @batch)
-- `parked` has an index, which `state` has not.
AND (@reason::text IS NULL OR parked AND strpos(reason, @reason) > 0)
