-- What a task may carry, and what it leaves. A task that uses none of it stores only nulls.

ALTER TYPE turnwise.new_task
    ADD ATTRIBUTE flow         text,
    ADD ATTRIBUTE ordered      boolean,
    ADD ATTRIBUTE batch        bigint,
    ADD ATTRIBUTE metadata     text,
    ADD ATTRIBUTE max_attempts integer,
    ADD ATTRIBUTE timeout      interval,
    -- Whether `on_duplicate` is `replace`.
    ADD ATTRIBUTE replaces     boolean,
    ADD ATTRIBUTE unique_for   interval;

ALTER TABLE turnwise.tasks
    ADD COLUMN batch        bigint,
    ADD COLUMN timeout      interval,
    ADD COLUMN max_attempts integer,
    -- The number of its latest row in `attempts`, if it has any.
    ADD COLUMN last_logged  integer,
    ADD COLUMN metadata     text,
    ADD COLUMN progress     text,
    ADD COLUMN error_kind   text;

CREATE INDEX tasks_behind ON turnwise.tasks (behind) WHERE behind IS NOT NULL;

ALTER TABLE turnwise.finished
    ADD COLUMN batch        bigint,
    ADD COLUMN timeout      interval,
    ADD COLUMN max_attempts integer,
    ADD COLUMN last_logged  integer,
    ADD COLUMN metadata     text,
    ADD COLUMN progress     text,
    ADD COLUMN error_kind   text,
    ADD COLUMN result       text;

-- The executions that a task outlived. One that still runs, or that ended it, is read from the
-- task's own row, so a task that succeeds at once writes nothing here.
CREATE TABLE turnwise.attempts (
    task_id      bigint,
    started_at   timestamptz,
    ended_at     timestamptz NOT NULL,
    execution_id uuid,
    number       integer,
    outcome      text NOT NULL,
    error_kind   text,
    error        text,
    PRIMARY KEY (task_id, number)
);

-- functions/unique_keys.sql explains these.
ALTER TABLE turnwise.unique_keys
    ADD COLUMN taken_until   timestamptz,
    ADD COLUMN outlives_task boolean NOT NULL DEFAULT false;

CREATE INDEX unique_keys_by_expiry ON turnwise.unique_keys (taken_until) WHERE outlives_task;

-- A task that has just been done, cancelled or parked: see `follow_up`.
CREATE TYPE turnwise.departure AS (
    id bigint, was text, state text, queue text COLLATE "C", class_key text COLLATE "C", priority smallint,
    flow text COLLATE "C", ordered boolean, unique_key text COLLATE "C", batch bigint, behind bigint,
    -- It is no longer stored, but its rows in `attempts` are.
    leaves_attempts boolean
);
