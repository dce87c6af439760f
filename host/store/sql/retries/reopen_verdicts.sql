-- An expiry in the past makes the scan select a retry, and without a revision it is decided anew.
UPDATE turnwise.retries SET revision = NULL, expires_at = least(expires_at, turnwise.now())
WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM turnwise.retries WHERE queue = @queue AND revision < @revision
    ORDER BY revision LIMIT @limit FOR UPDATE SKIP LOCKED
))
