WITH taken AS (
    DELETE FROM turnwise.batch_notes WHERE ctid = ANY (ARRAY(SELECT ctid FROM turnwise.batch_notes ORDER BY batch LIMIT @limit))
    RETURNING *
), sums AS (
    SELECT batch, sum(total) AS total, sum(done) AS done, sum(parked) AS parked, sum(cancelled) AS cancelled FROM taken GROUP BY batch
), folded AS (
    UPDATE turnwise.batches AS b
    SET total = b.total + s.total, done = b.done + s.done, parked = b.parked + s.parked, cancelled = b.cancelled + s.cancelled,
        to_review = b.cancelled_at IS NOT NULL
            OR b.total + s.total <= b.done + s.done + b.parked + s.parked + b.cancelled + s.cancelled
    FROM sums AS s CROSS JOIN LATERAL (SELECT ctid AS address FROM turnwise.batches WHERE id = s.batch OFFSET 0) AS found
    WHERE b.ctid = found.address
)
SELECT count(*) AS notes FROM taken
