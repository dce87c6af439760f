-- Unpinned: only `ManualClock` asks this.
SELECT min(least(retry_at, expires_at)) AS at FROM turnwise.retries
WHERE queue = @queue AND least(retry_at, expires_at) > turnwise.now()
