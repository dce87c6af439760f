-- An event says with which role it was caused. A transaction that acts for one sets `turnwise_request.role`,
-- so no statement that writes an event has to pass it on.
ALTER TABLE turnwise.unpublished_events ADD COLUMN role text;
ALTER TABLE turnwise.unpublished_events ALTER role SET DEFAULT nullif(current_setting('turnwise_request.role', true), '');
ALTER TABLE turnwise.events ADD COLUMN role text;

-- Finds the rare kinds among the completions, which it leaves out so that they cost no more to publish.
CREATE INDEX events_by_kind ON turnwise.events (kind, cursor) WHERE kind <> 'done';

-- What a component was uploaded as. One that came with a binding has that binding's name instead.
ALTER TABLE turnwise.components ADD COLUMN name text;

-- Metrics -----------------------------------------------------------------------------------------

-- How long the tasks that a report says have started had been due.
ALTER TABLE turnwise.reports ADD COLUMN wait_us double precision NOT NULL DEFAULT 0;
ALTER TABLE turnwise.activity ADD COLUMN failures bigint NOT NULL DEFAULT 0;

-- Each fold appends its reports' sums by type, and upkeep moves them into `totals`. A fold that updated
-- the totals itself would slow down for as long as an old snapshot kept their dead versions.
CREATE TABLE turnwise.tallies (
    started    bigint NOT NULL,
    executions bigint NOT NULL,
    failures   bigint NOT NULL,
    wait_us    double precision NOT NULL,
    run_us     double precision NOT NULL,
    queue      text COLLATE "C" NOT NULL,
    type       text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

ALTER TABLE turnwise.tallies REPLICA IDENTITY FULL;

-- Counters that only rise, for a bounded number of types. The rest share the queue and the type ''.
CREATE TABLE turnwise.totals (
    counted_at timestamptz NOT NULL,
    LIKE turnwise.tallies,
    PRIMARY KEY (queue, type)
) WITH (fillfactor = 50);
