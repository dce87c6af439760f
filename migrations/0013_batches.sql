-- Batches. Producers and workers only append to `batch_notes`, so they never wait for each other.

CREATE TABLE turnwise.batch_notes (
    batch     bigint NOT NULL,
    total     bigint NOT NULL DEFAULT 0,
    done      bigint NOT NULL DEFAULT 0,
    parked    bigint NOT NULL DEFAULT 0,
    cancelled bigint NOT NULL DEFAULT 0
) WITH (vacuum_truncate = false);

ALTER TABLE turnwise.batch_notes REPLICA IDENTITY FULL;
