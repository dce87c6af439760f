-- Has the queue shown, with every key that has work and whatever else is being reviewed.
INSERT INTO turnwise.accounts AS a (book, kind, name, since, active_at, show_at)
SELECT @book::bigint, kind, name, @now::timestamptz, @now, @now FROM (
    SELECT 'queue' AS kind, '' AS name
    UNION SELECT 'key', class_key FROM turnwise.classes WHERE queue = @queue AND (due_at <= @now OR running > 0)
    UNION SELECT kind, name FROM turnwise.accounts WHERE book = @book AND show_at IS NOT NULL
) AS subjects
ON CONFLICT (book, kind, name) DO UPDATE SET show_at = least(a.show_at, excluded.show_at)
