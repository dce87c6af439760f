UPDATE turnwise.books AS b
SET omits_rulings = @omits_rulings, tick_at = (
    SELECT min(show_at) FROM unnest(ARRAY['key', 'type', 'queue']) AS due_kind CROSS JOIN LATERAL (
        SELECT show_at FROM turnwise.accounts WHERE book = b.id AND kind || '' = due_kind AND show_at IS NOT NULL ORDER BY show_at LIMIT 1
    ) AS a
)
WHERE queue = @queue AND governor = @governor
RETURNING tick_at
