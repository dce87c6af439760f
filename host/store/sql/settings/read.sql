-- In microseconds, which counts an interval's days and months too.
SELECT (extract(epoch FROM coalesce(retention, default_retention)) * 1e6)::bigint AS retention_us,
       (extract(epoch FROM coalesce(event_retention, default_event_retention)) * 1e6)::bigint AS event_retention_us,
       (extract(epoch FROM max_stall) * 1e6)::bigint AS max_stall_us, notify, fold_keys
FROM turnwise.deployment WHERE singleton
