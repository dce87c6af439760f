-- Unpinned: one branch falls away when Postgres plans it from its arguments.
SELECT status.* FROM (
    (SELECT id FROM turnwise.unended_batches
     WHERE @state::text IN ('open', 'closed') AND closed = (@state = 'closed') AND id < @before ORDER BY id DESC LIMIT @limit)
    UNION ALL
    (SELECT id FROM turnwise.batches
     WHERE (@state IS NULL OR @state = 'ended' AND ended_at IS NOT NULL) AND id < @before ORDER BY id DESC LIMIT @limit)
) AS page CROSS JOIN LATERAL (SELECT * FROM turnwise.batch_status(page.id) OFFSET 0) AS status
ORDER BY status.id DESC
