-- What enqueueing needs beside the functions in functions/.

-- A validated task, as `read_task` gives it and `add_task` takes it. NULL means not set.
CREATE TYPE turnwise.new_task AS (
    queue        text,
    type         text,
    payload      text,
    priority     smallint,
    key          text,
    weight       smallint,
    -- Joined by commas.
    requires     text,
    available_at timestamptz,
    delay        interval,
    deadline     timestamptz,
    expires_in   interval,
    unique_key   text,
    parent       bigint
);

-- Whether this marker's commit may wake hosts.
ALTER TABLE turnwise.markers ADD COLUMN announce boolean NOT NULL DEFAULT true;

-- A trigger needs its function first. The body is in functions/, which is installed after the migrations.
CREATE FUNCTION turnwise.announce_marker() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

CREATE CONSTRAINT TRIGGER announce AFTER INSERT ON turnwise.markers
DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW WHEN (NEW.announce) EXECUTE FUNCTION turnwise.announce_marker();
