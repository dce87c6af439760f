-- Unpinned: it reads every key of a queue that has used something of a cap or a rate.
SELECT class_key, coalesce(running, 0) AS running, NULL::text AS layers, spent, at AS spent_at, NULL::text AS rulings
FROM (SELECT class_key, sum(running) AS running FROM turnwise.classes WHERE queue = @queue AND running > 0 GROUP BY class_key) AS c
FULL JOIN (SELECT * FROM turnwise.rate_buckets WHERE queue = @queue) AS b USING (class_key)
