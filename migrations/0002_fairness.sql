-- The state of stride scheduling. Anyone appends to `markers` and `reports`; only the holder of a
-- queue's advisory lock writes its rows in the other tables.

-- Whatever makes tasks ready leaves the earliest of them here, per lane. There is no unique
-- constraint, so writers never wait on each other.
CREATE TABLE turnwise.markers (
    available_at timestamptz NOT NULL,
    task_id      bigint NOT NULL,
    priority     smallint NOT NULL,
    queue        text COLLATE "C" NOT NULL,
    class_key    text COLLATE "C" NOT NULL,
    type         text COLLATE "C" NOT NULL,
    requires     text[] COLLATE "C" NOT NULL
) WITH (vacuum_truncate = false);

CREATE INDEX markers_by_queue ON turnwise.markers (queue);

-- In a database that publishes all its tables, Postgres deletes from none that lacks an identity.
ALTER TABLE turnwise.markers REPLICA IDENTITY FULL;

-- Executions that ended, summed per class.
CREATE TABLE turnwise.reports (
    at         timestamptz NOT NULL,
    run_us     double precision NOT NULL,
    executions integer NOT NULL,
    failures   integer NOT NULL,
    priority   smallint NOT NULL,
    queue      text COLLATE "C" NOT NULL,
    class_key  text COLLATE "C" NOT NULL
) WITH (vacuum_truncate = false);

CREATE INDEX reports_by_queue ON turnwise.reports (queue);

ALTER TABLE turnwise.reports REPLICA IDENTITY FULL;

CREATE TABLE turnwise.queues (
    queue            text COLLATE "C" PRIMARY KEY,
    -- One per priority tier.
    virtual_times    bigint[] NOT NULL,
    -- Counts wakings and services; `classes.turn` is drawn from it.
    turns            bigint NOT NULL,
    -- The binding and the weights under which the passes were earned.
    policy_revision  bigint NOT NULL,
    weights_digest   bigint NOT NULL,
    -- Where upkeep's walk over the classes stands, and when it last reached the end.
    tidied_priority  smallint NOT NULL DEFAULT -1,
    tidied_class_key text COLLATE "C" NOT NULL DEFAULT '',
    tidied_at        timestamptz NOT NULL DEFAULT '-infinity'
) WITH (fillfactor = 50);

-- One fairness key in one priority tier.
CREATE TABLE turnwise.classes (
    pass         bigint NOT NULL DEFAULT 0,
    -- Breaks ties: negative for the newly woken, latest first; positive for the served, earliest first.
    turn         bigint NOT NULL DEFAULT 0,
    stride       bigint,
    mean_run_us  double precision,
    failure_rate double precision NOT NULL DEFAULT 0,
    -- The earliest of its lanes' cursors, kept exact only while the class sleeps.
    due_at       timestamptz,
    due_id       bigint,
    idle_since   timestamptz,
    priority     smallint,
    -- The weight that it was last charged at, and the weight that its task asked for then.
    weight       smallint NOT NULL DEFAULT 1,
    task_weight  smallint NOT NULL DEFAULT 1,
    -- Whether a task may be due. Claims never look at a sleeping class.
    awake        boolean NOT NULL DEFAULT false,
    queue        text COLLATE "C",
    class_key    text COLLATE "C",
    PRIMARY KEY (queue, priority, class_key)
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE INDEX classes_by_pass ON turnwise.classes (queue, priority, pass, turn) WHERE awake;
CREATE INDEX classes_asleep ON turnwise.classes (queue, due_at, due_id)
    WHERE NOT awake AND due_at IS NOT NULL;

-- The tasks of a class that share a type and requirements: a worker can take all of them or none.
-- No ready task of the lane stands before (head_at, head_id), unless a marker says so.
CREATE TABLE turnwise.lanes (
    head_at   timestamptz NOT NULL,
    head_id   bigint NOT NULL,
    priority  smallint,
    queue     text COLLATE "C",
    class_key text COLLATE "C",
    type      text COLLATE "C",
    requires  text[] COLLATE "C",
    PRIMARY KEY (queue, priority, class_key, type, requires)
) WITH (fillfactor = 70, vacuum_truncate = false);

-- The tokens that a key has spent of its rate. A full bucket needs no row.
CREATE TABLE turnwise.rate_buckets (
    spent     double precision NOT NULL,
    at        timestamptz NOT NULL,
    full_at   timestamptz NOT NULL,
    queue     text COLLATE "C",
    class_key text COLLATE "C",
    PRIMARY KEY (queue, class_key)
) WITH (fillfactor = 70);

-- Executions that ended, per class and minute, for the last hour.
CREATE TABLE turnwise.activity (
    minute     timestamptz,
    executions bigint NOT NULL,
    run_us     double precision NOT NULL,
    priority   smallint,
    queue      text COLLATE "C",
    class_key  text COLLATE "C",
    PRIMARY KEY (queue, minute, priority, class_key)
) WITH (fillfactor = 70);
