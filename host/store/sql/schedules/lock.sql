-- Unpinned: the order of locking needs a sort.
SELECT name FROM turnwise.schedules WHERE name = ANY (@names) ORDER BY name FOR UPDATE
