-- The clock keeps a database that was restored from giving out a number that hosts have seen before.
UPDATE turnwise.deployment SET revision = greatest(revision + 1, (date_part('epoch', clock_timestamp()) * 1e6)::bigint)
WHERE singleton RETURNING turnwise.announce('deployment')
