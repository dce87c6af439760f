-- The keys whose settings have changed or expired since the queue's last review, which this ends.
WITH seen AS MATERIALIZED (
    SELECT q.ctid AS address, q.reviewed_revision, q.review_at, d.revision, turnwise.exact_time() AS moment
    FROM turnwise.queues AS q, turnwise.deployment AS d WHERE q.queue = @queue AND d.singleton
), reviewed AS (
    UPDATE turnwise.queues AS q
    SET reviewed_revision = seen.revision, review_at = least(
        (SELECT min(expires_at) FROM turnwise.key_changes WHERE expires_at > moment),
        (SELECT min(expires_at) FROM turnwise.limit_settings WHERE queue IN ('', @queue) AND expires_at > moment)
    )
    FROM seen WHERE q.ctid = seen.address AND (seen.reviewed_revision <> seen.revision OR seen.review_at <= moment)
)
SELECT key, bool_or(field = 'weight') AS weight, bool_or(field NOT IN ('weight', 'attributes')) AS limits,
       bool_or(field = 'flow_max_running') AS flow_cap
FROM seen CROSS JOIN LATERAL (
    SELECT queue, key, field FROM turnwise.key_changes WHERE revision > seen.reviewed_revision
    UNION ALL
    SELECT queue, key, field FROM turnwise.key_changes WHERE expires_at BETWEEN seen.review_at AND moment
    OFFSET 0
) AS change
WHERE change.queue IN ('', @queue) GROUP BY key
