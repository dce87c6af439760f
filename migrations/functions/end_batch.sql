-- Ends a drained batch and enqueues its `then` task, both or neither. Returns whether it did.
--
-- One batch must not hold up the others. So this waits only briefly, for a unique key that another
-- transaction holds, and keeps a failure on the batch's row.
CREATE OR REPLACE FUNCTION turnwise.end_batch(batch_id bigint) RETURNS boolean
LANGUAGE plpgsql
SET lock_timeout = '100ms'
SET standard_conforming_strings = on
AS $$
DECLARE
    template constant text := (SELECT then_task FROM turnwise.batches WHERE id = batch_id);
    counts record;
    task turnwise.new_task;
    task_id bigint;
BEGIN
    -- Both of the locks that `hold_batch` may have taken.
    IF NOT pg_try_advisory_xact_lock(turnwise.batch_lock_space(), batch_id::bit(32)::integer) THEN
        RETURN false;
    END IF;
    PERFORM FROM turnwise.unended_batches WHERE id = batch_id FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    -- Asked again, since members may have been committed just before the locks were free.
    SELECT id, total, done, parked, cancelled, cancelled_at IS NOT NULL AS was_cancelled INTO counts
    FROM turnwise.batch_status(batch_id) WHERE turnwise.batch_need(batch_id) = 'end';
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    IF template IS NOT NULL THEN
        task := turnwise.read_task(template::json);
        task_id := turnwise.add_from_template(task, 'batch', to_json(counts));
    END IF;
    DELETE FROM turnwise.unended_batches WHERE id = batch_id;
    UPDATE turnwise.batches SET ended_at = turnwise.now(), then_id = task_id, then_task = NULL, error = NULL, to_review = false
    WHERE id = batch_id;
    INSERT INTO turnwise.unpublished_events (at, kind, queue, task_id, reason)
    VALUES (turnwise.now(), 'batch_ended', task.queue, task_id, format(
        'batch %s: total=%s done=%s parked=%s cancelled=%s', batch_id, counts.total, counts.done, counts.parked, counts.cancelled));
    RETURN true;
EXCEPTION WHEN OTHERS THEN
    UPDATE turnwise.batches SET error = SQLERRM WHERE id = batch_id AND error IS DISTINCT FROM SQLERRM;
    RETURN false;
END
$$;

-- Does for a batch that a fold has marked what it needs. Returns `ended`, `cancel` if the caller
-- should cancel more of its members, or null. A batch that could not end stays marked.
CREATE OR REPLACE FUNCTION turnwise.review_batch(batch_id bigint) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    need constant text := turnwise.batch_need(batch_id);
BEGIN
    IF need = 'end' THEN
        RETURN CASE WHEN turnwise.end_batch(batch_id) THEN 'ended' END;
    ELSIF need IS NULL THEN
        UPDATE turnwise.batches SET to_review = false WHERE id = batch_id;
    END IF;
    RETURN need;
END
$$;
