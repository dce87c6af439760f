-- A queue as of its last fold. `fronts` has, for each tier with an open class, when its oldest task became ready.
SELECT turnwise.now() AS now, claimed_at, turnwise.governors_of(q) AS governors, turnwise.queue_rulings(q, turnwise.now()) AS rulings, running_by_type::text,
       ARRAY(SELECT CASE WHEN isfinite(at) AND at <= turnwise.now() THEN at END FROM unnest(head_ats) AS at) AS heads,
       ARRAY(
           SELECT CASE WHEN isfinite(head_at) AND head_at <= turnwise.now() AND due_at IS NOT NULL THEN greatest(head_at, due_at) END
           FROM unnest(head_ats, due_ats) AS tier (head_at, due_at)
       ) AS fronts
FROM turnwise.queues AS q WHERE queue = @queue
