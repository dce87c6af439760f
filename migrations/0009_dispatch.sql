-- Lays the tables out for merged claims and heap-only leases. docs/architecture.md explains them.
--
-- This is the one breaking migration. A host of release 0.1 that is still running names
-- `tasks.started_at` in each statement that leases or ends a task, so the rename below stops it.

-- In the order in which 0.1's claims and upkeep take them, so that those drain without a deadlock. And all
-- at once: while `tasks` is rewritten, a running host would take one of the others and then wait for it.
LOCK turnwise.deployment, turnwise.key_settings, turnwise.tasks, turnwise.markers, turnwise.reports,
    turnwise.classes, turnwise.lanes, turnwise.queues, turnwise.unpublished_events;

-- Tasks ------------------------------------------------------------------------------------------

DROP INDEX turnwise.tasks_by_age, turnwise.tasks_by_lane, turnwise.tasks_running,
    turnwise.tasks_by_deadline, turnwise.tasks_parked;

ALTER TABLE turnwise.tasks RENAME started_at TO leased_at;

-- A lease writes no index: none names a column that it changes, and each page keeps room for a
-- leased copy of its rows. The two flags stand in for `state`, since a lease leaves them as they are.
ALTER TABLE turnwise.tasks SET (fillfactor = 40);
ALTER INDEX turnwise.tasks_pkey RESET (fillfactor);
ALTER TABLE turnwise.tasks
    -- These two keep a ready task out of line: until its flow's earlier ordered tasks have ended, and
    -- until the running twin with this id has.
    ADD COLUMN gated   boolean NOT NULL DEFAULT false,
    ADD COLUMN behind  bigint,
    ADD COLUMN in_line boolean GENERATED ALWAYS AS ((state = 'ready' OR state = 'leased') AND NOT gated AND behind IS NULL) STORED,
    ADD COLUMN parked  boolean GENERATED ALWAYS AS (state = 'parked') STORED,
    -- A part of a key, with lanes of its own; '' for a task that names none.
    ADD COLUMN flow    text COLLATE "C" NOT NULL DEFAULT '';

-- Each of these two leads with a hash that only its own queries name, so that the planner cannot
-- mistake one for the other. Hashes can collide, so a query checks the columns too.
CREATE INDEX tasks_by_age ON turnwise.tasks (hashtextextended(queue, priority), available_at, id)
    WHERE in_line;
CREATE INDEX tasks_by_lane ON turnwise.tasks
    ((turnwise.lane_hash(queue, priority, class_key, type, requires) # hashtext(flow)), available_at, id)
    WHERE in_line;

CREATE INDEX tasks_by_deadline ON turnwise.tasks (deadline, id) WHERE in_line AND deadline IS NOT NULL;
CREATE INDEX tasks_parked ON turnwise.tasks (id) WHERE parked;

-- Leases -----------------------------------------------------------------------------------------

-- Every leased task is listed here, in a row that comes due no later than its lease runs out.
CREATE TABLE turnwise.lease_checks (
    id       bigint GENERATED ALWAYS AS IDENTITY,
    check_at timestamptz NOT NULL,
    queue    text COLLATE "C" NOT NULL,
    task_ids bigint[] NOT NULL,
    PRIMARY KEY (check_at, id)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE INDEX lease_checks_by_queue ON turnwise.lease_checks (queue);

INSERT INTO turnwise.lease_checks (check_at, queue, task_ids)
SELECT min(lease_expires_at), queue, array_agg(id)
FROM (SELECT id, queue, lease_expires_at, row_number() OVER () AS place FROM turnwise.tasks WHERE state = 'leased') AS leased
GROUP BY queue, place / 200;

-- The task is cancelled, but may still be running. It counts against its key's cap until its
-- worker has heard, or the lease has run out.
CREATE TABLE turnwise.cancelled_leases (
    task_id      bigint PRIMARY KEY,
    expires_at   timestamptz NOT NULL,
    execution_id uuid NOT NULL,
    priority     smallint NOT NULL,
    queue        text COLLATE "C" NOT NULL,
    class_key    text COLLATE "C" NOT NULL
);

CREATE INDEX cancelled_leases_by_expiry ON turnwise.cancelled_leases (expires_at);

-- Rows that exist to be locked: see `flush_commits`.
CREATE TABLE turnwise.flush_slots ();

-- Markers and reports ----------------------------------------------------------------------------

-- The lanes and the heads below are rebuilt from the tasks themselves.
TRUNCATE turnwise.markers, turnwise.lanes;

-- `writer` is the transaction that wrote the row. It lets a fold start past the rows of earlier
-- folds, which an old snapshot keeps in the index: see `unfinished_writers`.
ALTER TABLE turnwise.markers
    ADD COLUMN writer bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
    ADD COLUMN flow   text COLLATE "C" NOT NULL DEFAULT '';

DROP INDEX turnwise.markers_by_queue;
CREATE INDEX markers_by_queue ON turnwise.markers (queue, priority, writer);

ALTER TABLE turnwise.reports
    ADD COLUMN writer         bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
    -- Leases begun, less leases ended.
    ADD COLUMN running_change integer NOT NULL DEFAULT 0;

DROP INDEX turnwise.reports_by_queue;
CREATE INDEX reports_by_queue ON turnwise.reports (queue, writer);

-- Classes and lanes ------------------------------------------------------------------------------

-- Their rows are rewritten all the time. Under an old snapshot, a unique index would visit every
-- dead version at each write and each lookup. These indexes put the newest version first, and the
-- queue's lock, which every writer holds, keeps the rows unique.
ALTER TABLE turnwise.classes DROP CONSTRAINT classes_pkey, REPLICA IDENTITY FULL;
ALTER TABLE turnwise.lanes DROP CONSTRAINT lanes_pkey, REPLICA IDENTITY FULL;
DROP INDEX turnwise.classes_by_pass, turnwise.classes_asleep;

-- From here on, no lane's head stands before its class's (due_at, due_id), awake or not.
ALTER TABLE turnwise.classes
    -- The transaction that last moved the class in an index.
    ADD COLUMN version    bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
    -- A pause, a cap or a rate leaves its key no room. `infinity` where no time will change that.
    ADD COLUMN held_until timestamptz,
    -- Its leases, as of the reports that are folded.
    ADD COLUMN running    integer NOT NULL DEFAULT 0;

ALTER TABLE turnwise.lanes ADD COLUMN flow text COLLATE "C" NOT NULL DEFAULT '';

INSERT INTO turnwise.lanes (queue, class_key, priority, type, requires, head_at, head_id)
SELECT DISTINCT ON (queue, class_key, priority, type, requires) queue, class_key, priority, type, requires, available_at, id
FROM turnwise.tasks WHERE state = 'ready'
ORDER BY queue, class_key, priority, type, requires, available_at, id;

WITH counted AS (
    SELECT queue, class_key, priority, count(*) FILTER (WHERE state = 'leased') AS running,
           min(available_at) FILTER (WHERE state = 'ready') AS due_at, min(id) FILTER (WHERE state = 'ready') AS due_id
    FROM turnwise.tasks WHERE in_line GROUP BY queue, class_key, priority
), earlier AS (
    DELETE FROM turnwise.classes RETURNING *
)
INSERT INTO turnwise.classes (
    queue, class_key, priority, pass, turn, stride, mean_run_us, failure_rate, weight, task_weight,
    running, due_at, due_id, awake, idle_since
)
SELECT queue, class_key, priority, coalesce(pass, 0), coalesce(turn, 0), stride, mean_run_us,
       coalesce(failure_rate, 0), coalesce(weight, 1), coalesce(task_weight, 1),
       coalesce(counted.running, 0), counted.due_at, counted.due_id, (awake AND counted.due_at <= turnwise.now()) IS TRUE,
       CASE WHEN counted.due_at IS NULL THEN coalesce(idle_since, turnwise.now()) END
FROM (
    SELECT queue, class_key, priority, pass, turn, stride, mean_run_us, failure_rate, weight, task_weight, idle_since, awake
    FROM earlier
) AS earlier FULL JOIN counted USING (queue, class_key, priority);

CREATE INDEX classes_by_key ON turnwise.classes (queue, class_key, priority, version DESC);
CREATE INDEX classes_by_pass ON turnwise.classes (queue, priority, pass, turn) WHERE awake AND held_until IS NULL;
CREATE INDEX classes_by_age ON turnwise.classes (queue, priority, due_at, due_id) WHERE awake AND held_until IS NULL;
CREATE INDEX classes_asleep ON turnwise.classes (queue, priority, due_at, due_id) WHERE NOT awake AND due_at IS NOT NULL;
CREATE INDEX classes_held ON turnwise.classes (queue, held_until) WHERE held_until IS NOT NULL;

CREATE INDEX lanes_by_name ON turnwise.lanes (queue, class_key, priority, flow, type, requires, head_at DESC, head_id DESC);
CREATE INDEX lanes_by_age ON turnwise.lanes (queue, class_key, priority, head_at, head_id);

-- How many claimable tasks of a lane stand before a place in it: see `count_lane`.
CREATE TABLE turnwise.lane_counts (
    before_at   timestamptz NOT NULL,
    before_id   bigint NOT NULL,
    tasks       bigint NOT NULL,
    -- No later than the first deadline among those tasks.
    valid_until timestamptz NOT NULL,
    priority    smallint,
    queue       text COLLATE "C",
    class_key   text COLLATE "C",
    type        text COLLATE "C",
    requires    text[] COLLATE "C",
    flow        text COLLATE "C",
    PRIMARY KEY (queue, class_key, priority, type, requires, flow)
);

-- Queues -----------------------------------------------------------------------------------------

-- Each array of ten has an entry for each priority. A lower bound lets a scan start past dead and
-- leased rows; null means that there is nothing to find.
ALTER TABLE turnwise.queues
    DROP COLUMN weights_digest,
    ALTER virtual_times SET DEFAULT array_fill(0, '{10}'),
    ALTER turns SET DEFAULT 0,
    ALTER policy_revision SET DEFAULT 0,
    -- No ready task of the tier stands before its head, unless a marker says so.
    ADD COLUMN head_ats          timestamptz[] NOT NULL DEFAULT array_fill(NULL::timestamptz, '{10}'),
    ADD COLUMN head_ids          bigint[] NOT NULL DEFAULT array_fill(NULL::bigint, '{10}'),
    -- No class of the tier in `classes_by_pass` has a lower pass.
    ADD COLUMN lowest_passes     bigint[] NOT NULL DEFAULT array_fill(NULL::bigint, '{10}'),
    -- Nor does one in `classes_by_age` stand before this.
    ADD COLUMN due_ats           timestamptz[] NOT NULL DEFAULT array_fill(NULL::timestamptz, '{10}'),
    ADD COLUMN due_ids           bigint[] NOT NULL DEFAULT array_fill(NULL::bigint, '{10}'),
    -- No sleeping class comes due, and no hold ends, before this.
    ADD COLUMN wake_at           timestamptz,
    -- The priorities that have had a class, in order.
    ADD COLUMN tiers             smallint[] NOT NULL DEFAULT '{}',
    -- Who may have written markers and reports that are not folded yet.
    ADD COLUMN marker_writers    bigint[] NOT NULL DEFAULT '{0}',
    ADD COLUMN report_writers    bigint[] NOT NULL DEFAULT '{0}',
    -- Counts the folds that found markers, so that a waiting host can tell that work has come.
    ADD COLUMN arrivals          bigint NOT NULL DEFAULT 0,
    -- The last fold left some over. Claims wait for another, unless it is a burst: see `fold_queue`.
    ADD COLUMN behind            boolean NOT NULL DEFAULT false,
    ADD COLUMN in_burst          boolean NOT NULL DEFAULT false,
    -- The deployment's revision up to which `key_changes` are applied, and when the next expires.
    ADD COLUMN reviewed_revision bigint NOT NULL DEFAULT -1,
    ADD COLUMN review_at         timestamptz;

INSERT INTO turnwise.queues (queue) SELECT DISTINCT queue FROM turnwise.classes ON CONFLICT DO NOTHING;

UPDATE turnwise.queues AS q
SET head_ats = array_fill(timestamptz '-infinity', '{10}'), head_ids = array_fill(0, '{10}'),
    due_ats = array_fill(timestamptz '-infinity', '{10}'), due_ids = array_fill(0, '{10}'),
    lowest_passes = array_fill(0, '{10}'), wake_at = '-infinity', tidied_priority = -1, tidied_class_key = '',
    tiers = ARRAY(SELECT DISTINCT priority FROM turnwise.classes WHERE queue = q.queue ORDER BY priority);

-- Key settings -----------------------------------------------------------------------------------

-- Each row of `key_settings` that came or went. A queue follows this log to lift its holds and to
-- rescale its passes, so that a change costs what it touches.
CREATE TABLE turnwise.key_changes (
    revision   bigint NOT NULL,
    at         timestamptz NOT NULL,
    -- When the same field changes again, by itself.
    expires_at timestamptz,
    queue      text COLLATE "C" NOT NULL,
    key        text COLLATE "C" NOT NULL,
    field      text COLLATE "C" NOT NULL
);

ALTER TABLE turnwise.key_changes REPLICA IDENTITY FULL;

CREATE INDEX key_changes_by_revision ON turnwise.key_changes (revision);
CREATE INDEX key_changes_by_expiry ON turnwise.key_changes (expires_at) WHERE expires_at IS NOT NULL;

-- The first entry has every queue check its weights once.
INSERT INTO turnwise.key_changes (revision, at, expires_at, queue, key, field)
SELECT 0, turnwise.now(), NULL, '', '*', 'weight' WHERE EXISTS (SELECT FROM turnwise.queues)
UNION ALL
SELECT 0, turnwise.now(), expires_at, queue, key, field FROM turnwise.key_settings WHERE expires_at IS NOT NULL;

-- A trigger needs its function first. The body is in functions/, which is installed after the migrations.
CREATE FUNCTION turnwise.log_key_change() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

CREATE TRIGGER log_change AFTER INSERT OR DELETE ON turnwise.key_settings
FOR EACH ROW EXECUTE FUNCTION turnwise.log_key_change();

-- Events -----------------------------------------------------------------------------------------

-- One row stands for the events of all the tasks that ended together. Publishing spreads it out.
ALTER TABLE turnwise.unpublished_events ADD COLUMN task_ids bigint[], ADD COLUMN execution_ids uuid[];
ALTER TABLE turnwise.unpublished_events ALTER task_ids SET STORAGE EXTERNAL, ALTER execution_ids SET STORAGE EXTERNAL;

-- A host of release 0.1 would publish such a row as a single event. It names `id`, so this stops it.
ALTER TABLE turnwise.unpublished_events RENAME id TO place;
