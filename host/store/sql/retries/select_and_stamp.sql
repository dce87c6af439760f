-- `least` ignores a null, so `least(retry_at, expires_at) <= now` means due or expired.
WITH unvisited AS (
    SELECT task_id FROM turnwise.retries
    WHERE retry_checked_at IS NULL AND least(retry_at, expires_at) <= turnwise.now()
    ORDER BY least(retry_at, expires_at), task_id LIMIT @limit::bigint
), visited AS (
    -- They get a quarter of a full pass, or a steady flow of new retries would starve them.
    SELECT task_id FROM turnwise.retries
    WHERE retry_checked_at IS NOT NULL AND least(retry_at, expires_at) <= turnwise.now()
    ORDER BY retry_checked_at, least(retry_at, expires_at), task_id
    LIMIT greatest(@limit / 4, @limit - (SELECT count(*) FROM unvisited))
), selected AS (
    SELECT ARRAY(
        (SELECT * FROM unvisited LIMIT @limit - (SELECT count(*) FROM visited)) UNION ALL SELECT * FROM visited
    ) AS ids
), stamped AS (
    -- Each stamp is later than all before it, so the rotation turns even while the clock stands still.
    UPDATE turnwise.retries
    SET retry_checked_at = greatest(
        turnwise.now(),
        (SELECT max(retry_checked_at) FROM turnwise.retries WHERE retry_checked_at IS NOT NULL) + interval '1 microsecond'
    )
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM turnwise.retries WHERE task_id = ANY ((SELECT ids FROM selected)::bigint[]) FOR UPDATE SKIP LOCKED
    ))
)
SELECT ids, (SELECT count(*) FROM unvisited) AS unvisited FROM selected
