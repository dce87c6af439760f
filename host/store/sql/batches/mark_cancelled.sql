WITH marked AS (
    UPDATE turnwise.batches SET cancelled_at = turnwise.now()
    -- One that has ended with nothing left to cancel keeps its history.
    WHERE id = @id AND cancelled_at IS NULL AND (ended_at IS NULL OR EXISTS (SELECT FROM turnwise.tasks WHERE batch = @id OFFSET 0))
    RETURNING id
)
INSERT INTO turnwise.batch_notes (batch) SELECT id FROM marked
