-- Looks at a page of the checks that are due, and files those tasks that are still leased again.
-- An expired lease is filed too, since its task may be locked; `through` keeps it out of this round.
WITH round AS (
    SELECT coalesce(@through::bigint, CASE WHEN is_called THEN last_value ELSE 0 END) AS through FROM turnwise.lease_checks_id_seq
), due AS (
    DELETE FROM turnwise.lease_checks WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM turnwise.lease_checks WHERE check_at <= turnwise.now() AND id <= (TABLE round)
        ORDER BY check_at LIMIT @limit FOR UPDATE SKIP LOCKED
    ))
    RETURNING task_ids
), leased AS (
    SELECT id, queue, lease_expires_at, row_number() OVER () AS place FROM turnwise.tasks
    WHERE id = ANY (ARRAY(SELECT unnest(task_ids) FROM due)) AND state = 'leased'
), filed AS (
    INSERT INTO turnwise.lease_checks (check_at, queue, task_ids)
    SELECT min(lease_expires_at), queue, array_agg(id) FROM leased
    GROUP BY queue, date_trunc('second', lease_expires_at), place / 200
)
SELECT ARRAY(SELECT id FROM leased WHERE lease_expires_at <= turnwise.now()) AS expired,
       CASE WHEN (SELECT count(*) FROM due) = @limit THEN (TABLE round) END AS through
