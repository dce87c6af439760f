-- Which services have work. An idle host runs little but this, so each test stops at the start of an index.
SELECT revision,
       least(
           (SELECT min(check_at) FROM turnwise.lease_checks),
           (SELECT min(expires_at) FROM turnwise.cancelled_leases),
           (SELECT min(deadline) FROM turnwise.tasks WHERE in_line AND state = 'ready' AND deadline IS NOT NULL)
       ) <= turnwise.now() IS TRUE
           -- A successor that was locked or uncommitted as its twin ended. Where many wait, lease checks are frequent.
           OR EXISTS (
               SELECT FROM (SELECT behind FROM turnwise.tasks WHERE behind > 0 ORDER BY behind DESC LIMIT 100) AS waiting
               WHERE NOT turnwise.is_live(behind)
           ) AS expiries,
       (SELECT min(least(retry_at, expires_at)) FROM turnwise.retries WHERE retry_checked_at IS NULL) <= turnwise.now() IS TRUE
           -- A retry stays visited only while it is due: a new time clears the stamp.
           OR (SELECT min(retry_checked_at) FROM turnwise.retries WHERE retry_checked_at IS NOT NULL) IS NOT NULL AS retries,
       (SELECT min(place) FROM turnwise.unpublished_events) IS NOT NULL AS events,
       least((SELECT min(batch) FROM turnwise.batch_notes), (SELECT min(id) FROM turnwise.batches WHERE to_review)) IS NOT NULL AS batches,
       (SELECT min(due_at) FROM turnwise.schedules WHERE NOT paused) <= turnwise.now() IS TRUE AS schedules
FROM turnwise.deployment WHERE singleton
