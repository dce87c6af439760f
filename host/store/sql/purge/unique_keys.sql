DELETE FROM turnwise.unique_keys WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM turnwise.unique_keys WHERE outlives_task AND taken_until <= turnwise.now()
    ORDER BY taken_until LIMIT @limit FOR UPDATE SKIP LOCKED
))
