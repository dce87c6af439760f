-- The accounts that are named, and those of each kind that have waited longest to be shown.
SELECT kind, name, since, active_at, show_at, tally, memo FROM unnest(@kinds::text[], @names::text[]) AS named (named_kind, named_name)
CROSS JOIN LATERAL (SELECT * FROM turnwise.accounts WHERE book = @book AND kind = named_kind AND name = named_name OFFSET 0) AS a
UNION ALL
SELECT kind, name, since, active_at, show_at, tally, memo FROM unnest(ARRAY['key', 'type']) AS due_kind CROSS JOIN LATERAL (
    SELECT * FROM turnwise.accounts WHERE book = @book AND kind || '' = due_kind AND show_at <= @now ORDER BY show_at, name LIMIT @limit
) AS a
