-- Which services have work. An idle host runs little but this, so each test stops at the start of
-- an index, except the one for leases, whose expiry no index holds.
SELECT revision,
       EXISTS (SELECT FROM turnwise.tasks WHERE state = 'leased' AND lease_expires_at <= turnwise.now())
           OR (SELECT min(deadline) FROM turnwise.tasks WHERE state = 'ready' AND deadline IS NOT NULL) <= turnwise.now()
           IS TRUE AS expiries,
       (SELECT min(least(retry_at, expires_at)) FROM turnwise.retries WHERE retry_checked_at IS NULL) <= turnwise.now() IS TRUE
           -- A retry stays visited only while it is due: a new time clears the stamp.
           OR (SELECT min(retry_checked_at) FROM turnwise.retries WHERE retry_checked_at IS NOT NULL) IS NOT NULL AS retries,
       (SELECT min(id) FROM turnwise.unpublished_events) IS NOT NULL AS events
FROM turnwise.deployment WHERE singleton
