WITH earlier AS (
    SELECT revision FROM turnwise.books WHERE queue = @queue AND governor = @governor
)
INSERT INTO turnwise.books AS b (queue, governor, digest, revision, ticked_at) VALUES (@queue, @governor, @digest, @revision, turnwise.now())
ON CONFLICT (queue, governor) DO UPDATE
SET id = CASE WHEN b.digest = excluded.digest THEN b.id ELSE excluded.id END, digest = excluded.digest,
    omits_rulings = b.omits_rulings AND b.revision = excluded.revision, revision = excluded.revision, ticked_at = excluded.ticked_at
RETURNING id, omits_rulings, revision IS DISTINCT FROM (TABLE earlier) AS is_new
