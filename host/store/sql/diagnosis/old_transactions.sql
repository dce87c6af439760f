-- Other roles' sessions hide their start, but not the snapshot that they hold.
SELECT format(
    'pid %s (user %s, application %s), %s', pid, usename, coalesce(nullif(application_name, ''), 'unnamed'),
    coalesce('open for ' || date_trunc('second', clock_timestamp() - xact_start),
             greatest(age(backend_xmin), age(backend_xid)) || ' transactions behind')
) AS description
FROM pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL
  AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)
  AND (xact_start < clock_timestamp() - @age::interval OR greatest(age(backend_xmin), age(backend_xid)) > 1000)
UNION ALL
SELECT format('prepared transaction %s', gid) FROM pg_prepared_xacts
WHERE database = current_database() AND prepared < clock_timestamp() - @age
UNION ALL
SELECT format('replication slot %s', slot_name) FROM pg_replication_slots WHERE age(xmin) > 100000
