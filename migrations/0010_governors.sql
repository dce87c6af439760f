-- Governors, the watchdog, and what fairness needs to know of a class's past.

ALTER TABLE turnwise.deployment ADD COLUMN max_stall interval NOT NULL DEFAULT '5 minutes' CHECK (max_stall >= '1 second');

-- A queue has one slot for each governor's name. In the other slots the name is ''.
ALTER TABLE turnwise.bindings ADD COLUMN governor text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN max_stall_s bigint;
DROP INDEX turnwise.bindings_by_slot;
CREATE INDEX bindings_by_slot ON turnwise.bindings (queue, slot, governor, revision DESC);

ALTER TABLE turnwise.host_policies
    ADD COLUMN governor text COLLATE "C" NOT NULL DEFAULT '',
    DROP CONSTRAINT host_policies_pkey,
    ADD PRIMARY KEY (host, queue, slot, governor);

ALTER TABLE turnwise.finished ADD COLUMN cost bigint;
ALTER TABLE turnwise.cancelled_leases ADD COLUMN type text COLLATE "C" NOT NULL DEFAULT '';

ALTER TABLE turnwise.reports
    -- '' in a report that only mends a count.
    ADD COLUMN type       text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN error_kind text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN started    integer NOT NULL DEFAULT 0,
    ADD COLUMN cost       double precision NOT NULL DEFAULT 0;

ALTER TABLE turnwise.classes
    ADD COLUMN started_at timestamptz,
    -- When `failure_rate` was right. It fades from then on.
    ADD COLUMN rated_at   timestamptz DEFAULT turnwise.now();

-- The classes that have been served since they woke. The sum keeps the planner from taking
-- `classes_by_pass` for this, and walking a flood of new keys.
CREATE INDEX classes_established ON turnwise.classes (queue, priority, (pass + 0), turn)
    WHERE awake AND held_until IS NULL AND turn > 0;

ALTER TABLE turnwise.queues
    -- These three are those of `model::backlog::Tiers`.
    ADD COLUMN young_starts    integer NOT NULL DEFAULT 0,
    ADD COLUMN reserved        integer[] NOT NULL DEFAULT array_fill(0, '{10}'),
    ADD COLUMN rescue_pause    integer NOT NULL DEFAULT 0,
    -- To the second, the last claim that came while the queue had work.
    ADD COLUMN claimed_at      timestamptz,
    -- The revisions of the bindings whose rulings count.
    ADD COLUMN governors       bigint[] NOT NULL DEFAULT '{}',
    -- Leases by type, as of the reports that are folded. It is kept only while there are governors.
    ADD COLUMN running_by_type jsonb NOT NULL DEFAULT '{}';

-- What claims must keep to. Only the holder of the queue's lock writes it.
CREATE TABLE turnwise.rulings (
    governor    bigint,
    lapses_at   timestamptz NOT NULL,
    -- Its subject's last start, or else when it was first limited. For keys, `classes` says that.
    idle_since  timestamptz NOT NULL,
    max_running bigint,
    starts_left bigint,
    price       real NOT NULL,
    queue       text COLLATE "C",
    -- `key` or `type`, with a name; `queue` or `unruled`, with ''.
    kind        text COLLATE "C",
    name        text COLLATE "C",
    reason      text NOT NULL,
    reserves    smallint[],
    PRIMARY KEY (queue, kind, name, governor)
) WITH (fillfactor = 60, autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE INDEX rulings_caps ON turnwise.rulings (queue) WHERE max_running IS NOT NULL;

-- What a key did with one type, or with the type '', that the key became ready.
CREATE TYPE turnwise.usage_entry AS (
    key text COLLATE "C", type text COLLATE "C", error_kind text COLLATE "C",
    started bigint, done bigint, failed bigint, run_us double precision, cost double precision
);

-- Each fold on a governed queue appends one row, and the next tick takes it away.
CREATE TABLE turnwise.usage_log (
    queue   text COLLATE "C",
    place   bigint GENERATED ALWAYS AS IDENTITY,
    entries turnwise.usage_entry[] NOT NULL,
    PRIMARY KEY (queue, place)
) WITH (vacuum_truncate = false);

ALTER TABLE turnwise.usage_log ALTER entries SET STORAGE EXTERNAL;

-- A governor's memory of one queue. Only ticks touch these two tables, so no claim waits for one.
CREATE TABLE turnwise.books (
    -- A new component gets a new number, and so none of its predecessor's memos.
    id            bigserial,
    revision      bigint NOT NULL,
    ticked_at     timestamptz,
    -- The earliest `show_at` of its accounts.
    tick_at       timestamptz,
    -- Whether some keys have no row in `rulings` because theirs said nothing.
    omits_rulings boolean NOT NULL DEFAULT false,
    queue         text COLLATE "C",
    governor      text COLLATE "C",
    digest        text NOT NULL,
    PRIMARY KEY (queue, governor)
) WITH (fillfactor = 50);

CREATE TABLE turnwise.accounts (
    book      bigint,
    since     timestamptz NOT NULL,
    active_at timestamptz NOT NULL,
    show_at   timestamptz,
    kind      text COLLATE "C",
    name      text COLLATE "C",
    -- JSON: the usage that has not been shown yet.
    tally     text,
    memo      bytea NOT NULL DEFAULT '',
    PRIMARY KEY (book, kind, name)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE INDEX accounts_due ON turnwise.accounts (book, (kind || ''), show_at, name) WHERE show_at IS NOT NULL;
CREATE INDEX accounts_by_age ON turnwise.accounts (since);

-- The keys, types and queues that the watchdog has found waiting for too long.
CREATE TABLE turnwise.stalls (
    since      timestamptz NOT NULL,
    -- The task that a claim is to start whatever policies say, and when one last did.
    task_id    bigint,
    rescued_at timestamptz,
    queue      text COLLATE "C",
    kind       text COLLATE "C",
    name       text COLLATE "C",
    cause      text NOT NULL,
    PRIMARY KEY (queue, kind, name)
);

CREATE INDEX stalls_to_rescue ON turnwise.stalls (queue, since) WHERE task_id IS NOT NULL;
