-- Batches. Producers and workers only append to `batch_notes`, so they never wait for each other.
-- functions/batches.sql explains how a batch ends.

-- Only the holder of the batches' advisory lock changes a row here, so no application can hold up a fold.
CREATE TABLE turnwise.batches (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    opened_at    timestamptz NOT NULL,
    cancelled_at timestamptz,
    ended_at     timestamptz,
    -- As of the notes that are folded.
    total        bigint NOT NULL DEFAULT 0,
    done         bigint NOT NULL DEFAULT 0,
    parked       bigint NOT NULL DEFAULT 0,
    cancelled    bigint NOT NULL DEFAULT 0,
    then_id      bigint,
    -- A fold has found that it may be ready to end, or has members left to cancel.
    to_review    boolean NOT NULL DEFAULT false,
    -- JSON: the task to enqueue at the end.
    then_task    text,
    -- Why that could not be enqueued at the last try.
    error        text
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE INDEX batches_to_review ON turnwise.batches (id) WHERE to_review;
-- One that still has a parked or a redriven member outlasts retention, as that member does.
CREATE INDEX batches_by_end ON turnwise.batches (ended_at) WHERE ended_at IS NOT NULL AND total <= done + cancelled;

-- The part of a batch that applications lock and write, until it ends.
CREATE TABLE turnwise.unended_batches (
    id     bigint PRIMARY KEY,
    closed boolean NOT NULL DEFAULT false
);

-- Changes to a batch's counts, until they are folded. A note of zeros asks for a review.
CREATE TABLE turnwise.batch_notes (
    batch     bigint NOT NULL,
    total     bigint NOT NULL DEFAULT 0,
    done      bigint NOT NULL DEFAULT 0,
    parked    bigint NOT NULL DEFAULT 0,
    cancelled bigint NOT NULL DEFAULT 0
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

ALTER TABLE turnwise.batch_notes REPLICA IDENTITY FULL;

CREATE INDEX batch_notes_by_batch ON turnwise.batch_notes (batch);

-- A lease changes neither column, so it still writes no index.
CREATE INDEX tasks_by_batch ON turnwise.tasks (batch, id) WHERE batch IS NOT NULL;
