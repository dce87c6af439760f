DELETE FROM turnwise.finished WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM turnwise.finished WHERE finished_at <= turnwise.now() - @retention::interval
    ORDER BY finished_at LIMIT @limit FOR UPDATE SKIP LOCKED
))
