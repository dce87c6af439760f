-- Other roles' sessions hide when their transaction began. A prepared transaction has the pid 0.
SELECT string_agg(
           CASE WHEN blocker = 0 THEN 'a prepared transaction' ELSE format(
               'pid %s (user %s, application %s%s)',
               blocker, coalesce(usename, 'none'), coalesce(nullif(application_name, ''), 'unnamed'),
               ', open for ' || date_trunc('second', clock_timestamp() - xact_start)
           ) END,
           ' and ' ORDER BY xact_start
       ) AS blockers,
       bool_or(@pid::integer = ANY (pg_blocking_pids(blocker))) AS deadlocked
FROM unnest(pg_blocking_pids(@pid)) AS blocker LEFT JOIN pg_stat_activity ON pid = blocker
