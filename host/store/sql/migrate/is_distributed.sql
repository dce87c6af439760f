-- The catalog behind the view `citus_schemas`, which would also ask every node for its shards' sizes.
SELECT EXISTS (
    SELECT FROM pg_catalog.pg_dist_schema JOIN pg_namespace ON pg_namespace.oid = schemaid WHERE nspname = 'turnwise'
) AS is_distributed
