DELETE FROM turnwise.batches WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM turnwise.batches WHERE ended_at <= turnwise.now() - @retention::interval AND total <= done + cancelled
    ORDER BY ended_at LIMIT @limit FOR UPDATE SKIP LOCKED
))
