-- Closes a batch in the caller's transaction. Closing it again changes nothing.
-- Like `enqueue`, it runs as the schema's owner.
CREATE OR REPLACE FUNCTION turnwise.close_batch(batch_id bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
BEGIN
    UPDATE turnwise.unended_batches SET closed = true WHERE id = batch_id AND NOT closed;
    IF FOUND THEN
        INSERT INTO turnwise.batch_notes (batch) VALUES (batch_id);
        -- A cancel closes it too, and has an event of its own.
        INSERT INTO turnwise.unpublished_events (at, kind, reason)
        SELECT turnwise.now(), 'batch_closed', 'batch ' || id FROM turnwise.batches WHERE id = batch_id AND cancelled_at IS NULL;
    ELSIF NOT EXISTS (SELECT FROM turnwise.batches WHERE id = batch_id) THEN
        PERFORM turnwise.refuse('batch', 'the id of a batch that is still stored', coalesce(batch_id::text, 'NULL'));
    END IF;
END
$$;

REVOKE ALL ON FUNCTION turnwise.close_batch FROM PUBLIC;
