INSERT INTO turnwise.accounts (book, kind, name, since, active_at, show_at, tally, memo)
SELECT @book::bigint, * FROM unnest(
    @kinds::text[], @names::text[], @sinces::timestamptz[], @active_ats::timestamptz[], @show_ats::timestamptz[],
    @tallies::text[], @memos::bytea[]
)
ON CONFLICT (book, kind, name) DO UPDATE
SET since = excluded.since, active_at = excluded.active_at, show_at = excluded.show_at, tally = excluded.tally, memo = excluded.memo
