-- Each task leaves a dead row and its index entries. A vacuum reads every
-- index whole, so the threshold grows with the live rows. Only the table's owner may vacuum it,
-- and Postgres warns if another vacuum holds its lock.
SELECT pg_stat_get_dead_tuples(oid) > 200000 + pg_stat_get_live_tuples(oid) / 5
   AND pg_has_role(relowner, 'USAGE')
   AND NOT EXISTS (SELECT FROM pg_locks WHERE relation = oid AND mode = 'ShareUpdateExclusiveLock') AS bloated
FROM pg_class WHERE oid = 'turnwise.tasks'::regclass
