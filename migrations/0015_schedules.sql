-- Schedules. A tick is enqueued in the transaction that moves `next_at` past it, with the row locked.
CREATE TABLE turnwise.schedules (
    name         text COLLATE "C" PRIMARY KEY,
    -- The earliest tick that has been neither enqueued nor passed over.
    next_at      timestamptz NOT NULL,
    -- Its place in the line of due schedules: `next_at`, or later if it is catching up or failing.
    due_at       timestamptz NOT NULL,
    last_at      timestamptz,
    last_task_id bigint,
    paused       boolean NOT NULL DEFAULT false,
    cron         text NOT NULL,
    time_zone    text NOT NULL,
    missed       text NOT NULL,
    -- JSON: the task that each tick enqueues.
    task         text NOT NULL,
    -- Why the tick at `next_at` could not be enqueued at the last try.
    error        text
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE INDEX schedules_due ON turnwise.schedules (due_at) WHERE NOT paused;
