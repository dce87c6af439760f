-- Every queue, whose rulings count on it, and whether one of those governors has something to be shown.
SELECT queue, appointed AS governors, appointed <> '{}' AND (
    SELECT count(*) < cardinality(appointed) OR min(ticked_at) <= turnwise.now() - @spacing::interval AND (
        least(min(tick_at), q.wake_at) <= turnwise.now()
        OR EXISTS (SELECT FROM turnwise.usage_log WHERE queue = q.queue OFFSET 0)
        OR EXISTS (SELECT FROM turnwise.reports WHERE queue = q.queue OFFSET 0)
        OR EXISTS (SELECT FROM turnwise.markers WHERE queue = q.queue OFFSET 0)
    )
    FROM turnwise.books WHERE queue = q.queue AND revision = ANY (appointed)
) IS TRUE AS due
FROM turnwise.queues AS q, turnwise.governors_of(q) AS appointed
