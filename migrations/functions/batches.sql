-- Who may join a batch, and when it has drained.
--
-- A transaction that adds members is invisible until it commits, and the batch may be closed and
-- drained meanwhile. So it first takes a shared lock on the batch, and `end_batch` ends only a batch
-- whose lock it can take alone. It only tries for that lock, so nobody ever queues behind it.

-- The first half of a batch's advisory lock, which keeps schemas apart. The second is its id's low bits.
CREATE OR REPLACE FUNCTION turnwise.batch_lock_space() RETURNS integer
LANGUAGE sql STABLE AS $$ SELECT 'turnwise.batches'::regclass::oid::integer $$;

-- Keeps a batch from ending before this transaction has.
--
-- The advisory lock writes nothing, but two kinds of transaction lock the batch's row instead:
--   * One with an old snapshot cannot see that the batch has ended. Postgres then refuses the row's lock.
--   * One that names many batches would fill the server's table of locks.
CREATE OR REPLACE FUNCTION turnwise.hold_batch(batch_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') = 'read committed'
        AND coalesce(current_setting('turnwise_batch.held', true), '') IN ('', batch_id::text)
    THEN
        PERFORM set_config('turnwise_batch.held', batch_id::text, true),
                pg_advisory_xact_lock_shared(turnwise.batch_lock_space(), batch_id::bit(32)::integer);
    ELSE
        PERFORM FROM turnwise.unended_batches WHERE id = batch_id FOR KEY SHARE;
    END IF;
END
$$;

-- The place, from 1, of the first task that may not join the batch that it names; null if all may.
-- An open batch takes any task. After that it takes only its live members' children, until it is cancelled.
--
-- It runs in the caller's transaction, so the planner settings are its own and end with the call.
CREATE OR REPLACE FUNCTION turnwise.refused_member(batches bigint[], parents bigint[]) RETURNS integer
LANGUAGE plpgsql
SET enable_seqscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    PERFORM turnwise.hold_batch(named) FROM (SELECT DISTINCT unnest(batches)) AS given (named) WHERE named IS NOT NULL;
    -- A statement of its own, so that it sees what the lock's last holder wrote.
    RETURN (
        SELECT min(joining.place) FROM (
            SELECT batch, parent, min(place) AS place FROM unnest(batches, parents) WITH ORDINALITY AS member (batch, parent, place)
            WHERE batch IS NOT NULL GROUP BY batch, parent
        ) AS joining
        WHERE NOT CASE
            WHEN (SELECT NOT closed FROM turnwise.unended_batches WHERE id = joining.batch) THEN true
            ELSE coalesce((SELECT batch = joining.batch AND NOT parked FROM turnwise.tasks WHERE id = joining.parent)
                AND (SELECT cancelled_at IS NULL FROM turnwise.batches WHERE id = joining.batch), false)
        END
    );
END
$$;

-- A batch as it stands, with the notes that are not folded yet.
CREATE OR REPLACE FUNCTION turnwise.batch_status(batch_id bigint) RETURNS TABLE (
    id bigint, state text, total bigint, done bigint, parked bigint, cancelled bigint,
    opened_at timestamptz, cancelled_at timestamptz, ended_at timestamptz, then_id bigint, error text
) LANGUAGE sql STABLE AS $$
    SELECT b.id,
           coalesce((SELECT CASE WHEN closed THEN 'closed' ELSE 'open' END FROM turnwise.unended_batches AS u WHERE u.id = b.id), 'ended'),
           (b.total + n.total)::bigint, (b.done + n.done)::bigint, (b.parked + n.parked)::bigint, (b.cancelled + n.cancelled)::bigint,
           b.opened_at, b.cancelled_at, b.ended_at, b.then_id, b.error
    FROM turnwise.batches AS b CROSS JOIN LATERAL (
        SELECT coalesce(sum(total), 0) AS total, coalesce(sum(done), 0) AS done,
               coalesce(sum(parked), 0) AS parked, coalesce(sum(cancelled), 0) AS cancelled
        FROM turnwise.batch_notes WHERE batch = b.id
    ) AS n
    WHERE b.id = batch_id
$$;

-- What a batch needs next: to `end`, to `cancel` more members, or null for nothing until its next note.
CREATE OR REPLACE FUNCTION turnwise.batch_need(batch_id bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN cancelled_at IS NOT NULL AND EXISTS (SELECT FROM turnwise.tasks WHERE batch = batch_id OFFSET 0) THEN 'cancel'
        -- A cancel does not ask the counts, so it also ends a batch whose members were deleted by hand.
        WHEN cancelled_at IS NOT NULL AND state <> 'ended' THEN 'end'
        WHEN state = 'closed' AND total <= done + parked + cancelled THEN 'end'
    END FROM turnwise.batch_status(batch_id)
$$;
