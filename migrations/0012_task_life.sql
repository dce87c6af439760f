-- What a task may carry, and what it leaves. A task that uses none of it stores only nulls.

ALTER TABLE turnwise.tasks
    ADD COLUMN batch        bigint,
    ADD COLUMN timeout      interval,
    ADD COLUMN max_attempts integer,
    ADD COLUMN metadata     text;

ALTER TABLE turnwise.finished
    ADD COLUMN batch        bigint,
    ADD COLUMN timeout      interval,
    ADD COLUMN max_attempts integer,
    ADD COLUMN metadata     text;

-- A task that has just been done, cancelled or parked: see `follow_up`.
CREATE TYPE turnwise.departure AS (
    id bigint, was text, state text, queue text COLLATE "C", class_key text COLLATE "C", priority smallint,
    flow text COLLATE "C", ordered boolean, unique_key text COLLATE "C", batch bigint
);
