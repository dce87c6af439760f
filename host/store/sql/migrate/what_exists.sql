-- Read from the catalog: `to_regclass` may answer from a cache that is older than the migrator's lock.
SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'turnwise') AS schema,
       EXISTS (SELECT FROM pg_tables WHERE schemaname = 'turnwise' AND tablename = 'turnwise_migrations') AS migrations,
       EXISTS (SELECT FROM pg_tables WHERE schemaname = 'turnwise' AND tablename = 'turnwise_functions') AS functions,
       to_regclass('pg_catalog.pg_dist_schema') IS NOT NULL AS citus
