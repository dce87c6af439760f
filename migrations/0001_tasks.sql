-- Tasks, their retries and their events.
-- In every migration, the configured schema takes the place of the name `turnwise`.

-- The only clock. Tests replace this function.
CREATE FUNCTION turnwise.now() RETURNS timestamptz
LANGUAGE sql STABLE AS 'SELECT pg_catalog.statement_timestamp()';

-- Wakes listening hosts at commit. The channel is the schema's name, so it always fits.
CREATE FUNCTION turnwise.announce(message text) RETURNS void
LANGUAGE sql AS $$ SELECT pg_catalog.pg_notify('turnwise', message) $$;

CREATE TYPE turnwise.live_state AS ENUM ('ready', 'leased', 'retry_wait', 'parked');

CREATE SEQUENCE turnwise.task_ids;

-- Every task that has not finished. Fixed-width columns come first, to save padding.
CREATE TABLE turnwise.tasks (
    -- A lease gives each id a second entry. With room for it, a claim splits no page: a third faster.
    id               bigint PRIMARY KEY WITH (fillfactor = 45),
    enqueued_at      timestamptz NOT NULL,
    available_at     timestamptz NOT NULL,
    deadline         timestamptz,
    started_at       timestamptz,
    lease_expires_at timestamptz,
    lease_length     interval,
    first_failed_at  timestamptz,
    parent           bigint,
    execution_id     uuid,
    state            turnwise.live_state NOT NULL DEFAULT 'ready',
    attempts         integer NOT NULL DEFAULT 0,
    priority         smallint NOT NULL,
    fairness_weight  smallint NOT NULL,
    queue            text COLLATE "C" NOT NULL,
    type             text COLLATE "C" NOT NULL,
    fairness_key     text COLLATE "C",
    -- The fairness key, or `__default__`.
    class_key        text COLLATE "C" NOT NULL,
    requires         text[] COLLATE "C" NOT NULL,
    unique_key       text COLLATE "C",
    -- How the latest execution ended: `failed`, `released` or `expired`.
    outcome          text,
    reason           text,
    last_error       text,
    -- Text, because jsonb would rewrite numbers and escapes.
    payload          text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 1, vacuum_truncate = false);

CREATE INDEX tasks_by_age ON turnwise.tasks (queue, priority, available_at, id)
    WHERE state = 'ready';

-- One number compares faster than the five columns, which takes a fifth off an enqueue. Two lanes
-- can share a hash, so a query checks the columns too.
CREATE FUNCTION turnwise.lane_hash(queue text, priority smallint, class_key text, type text, requires text[])
RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT hashtextextended(class_key, hashtextextended(type, hashtextextended(queue, hash_array_extended(requires, priority))))
$$;

-- `state < 'leased'` also means ready. A query that says so cannot use tasks_by_age, which the
-- planner would prefer whenever its statistics show a single key.
CREATE INDEX tasks_by_lane ON turnwise.tasks (turnwise.lane_hash(queue, priority, class_key, type, requires), available_at, id)
    WHERE state < 'leased';

-- Every lease writes here, and hashes compare faster than text. With started_at, Postgres does not
-- take a lease for churn and search each full page for dead entries. No index holds
-- lease_expires_at, so that a heartbeat can be a heap-only update.
CREATE INDEX tasks_running ON turnwise.tasks (hashtext(queue), hashtext(class_key), started_at)
    WHERE state = 'leased';

CREATE INDEX tasks_by_deadline ON turnwise.tasks (deadline, id)
    WHERE state = 'ready' AND deadline IS NOT NULL;

CREATE INDEX tasks_parked ON turnwise.tasks (id) WHERE state = 'parked';

-- Done and cancelled tasks, until retention removes them.
CREATE TABLE turnwise.finished (
    id              bigint PRIMARY KEY,
    finished_at     timestamptz NOT NULL,
    enqueued_at     timestamptz NOT NULL,
    available_at    timestamptz NOT NULL,
    deadline        timestamptz,
    started_at      timestamptz,
    parent          bigint,
    execution_id    uuid,
    attempts        integer NOT NULL,
    priority        smallint NOT NULL,
    fairness_weight smallint NOT NULL,
    state           text NOT NULL,
    queue           text COLLATE "C" NOT NULL,
    type            text COLLATE "C" NOT NULL,
    fairness_key    text COLLATE "C",
    requires        text[] COLLATE "C" NOT NULL,
    unique_key      text COLLATE "C",
    outcome         text,
    last_error      text,
    payload         text NOT NULL
);

CREATE INDEX finished_by_time ON turnwise.finished (finished_at);

-- Apart from tasks, which claims write: a unique index there would make enqueue wait on a claim.
CREATE TABLE turnwise.unique_keys (
    queue      text COLLATE "C",
    class_key  text COLLATE "C",
    unique_key text COLLATE "C",
    task_id    bigint NOT NULL,
    PRIMARY KEY (queue, class_key, unique_key)
);

-- Apart from tasks, so that the scan can stamp a retry whose task someone holds locked.
CREATE TABLE turnwise.retries (
    task_id          bigint PRIMARY KEY,
    retry_at         timestamptz NOT NULL,
    expires_at       timestamptz,
    retry_checked_at timestamptz,
    failed_at        timestamptz NOT NULL,
    retry_after_ms   bigint,
    -- The binding under which the verdict was given; null once a later one has called it back.
    revision         bigint,
    queue            text COLLATE "C" NOT NULL,
    policy_digest    text NOT NULL,
    cause            text NOT NULL,
    error_kind       text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE INDEX retries_unvisited ON turnwise.retries (least(retry_at, expires_at), task_id)
    WHERE retry_checked_at IS NULL;
CREATE INDEX retries_visited ON turnwise.retries (retry_checked_at, least(retry_at, expires_at), task_id)
    WHERE retry_checked_at IS NOT NULL;
CREATE INDEX retries_by_revision ON turnwise.retries (queue, revision) WHERE revision IS NOT NULL;

-- The leases that a claim with a request id returned.
CREATE TABLE turnwise.claim_requests (
    queue         text COLLATE "C",
    request_id    text COLLATE "C",
    claimed_at    timestamptz NOT NULL,
    task_ids      bigint[] NOT NULL,
    execution_ids uuid[] NOT NULL,
    PRIMARY KEY (queue, request_id)
);

-- An event is written here, and gets its cursor only after its commit, when one publisher at a
-- time moves it to `events`. So cursors follow commit order, and no open transaction delays them.
CREATE TABLE turnwise.unpublished_events (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at           timestamptz NOT NULL,
    task_id      bigint,
    execution_id uuid,
    kind         text NOT NULL,
    queue        text,
    reason       text
) WITH (vacuum_truncate = false);

CREATE TABLE turnwise.events (
    cursor       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at           timestamptz NOT NULL,
    task_id      bigint,
    execution_id uuid,
    kind         text NOT NULL,
    queue        text,
    reason       text
);
