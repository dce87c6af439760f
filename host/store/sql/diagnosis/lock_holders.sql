-- Unpinned: it reads Postgres's own views.
-- Other roles' sessions hide when their transaction began, but not how long others have waited.
SELECT held.classid::bigint << 32 | held.objid::bigint AS key, format(
    'pid %s (user %s, application %s, client %s) for %s, with %s waiting',
    held.pid, usename, coalesce(nullif(application_name, ''), 'unnamed'), coalesce(host(client_addr), 'local or hidden'),
    date_trunc('second', clock_timestamp() - coalesce(xact_start, waiters.since)), waiters.count
) AS description
FROM pg_locks AS held
JOIN pg_stat_activity USING (pid)
CROSS JOIN LATERAL (
    SELECT count(*), min(waitstart) AS since FROM pg_locks AS wanted
    WHERE NOT wanted.granted
      AND (wanted.locktype, wanted.database, wanted.classid, wanted.objid) = (held.locktype, held.database, held.classid, held.objid)
) AS waiters
WHERE held.locktype = 'advisory' AND held.granted AND held.objsubid = 1 AND datname = current_database()
  AND coalesce(xact_start, waiters.since) < clock_timestamp() - @age::interval
