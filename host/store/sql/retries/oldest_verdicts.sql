-- Steps from queue to queue in the index, so the cost does not follow the number of retries.
WITH RECURSIVE oldest AS (
    (SELECT queue, revision FROM turnwise.retries WHERE revision IS NOT NULL ORDER BY queue, revision LIMIT 1)
    UNION ALL
    SELECT next.* FROM oldest CROSS JOIN LATERAL (
        SELECT queue, revision FROM turnwise.retries
        WHERE revision IS NOT NULL AND queue > oldest.queue ORDER BY queue, revision LIMIT 1
    ) AS next
)
SELECT queue, revision FROM oldest
