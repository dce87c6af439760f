CREATE TABLE nodes (
    name   text PRIMARY KEY,
    online boolean NOT NULL DEFAULT true
);

CREATE TABLE jobs (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant          text NOT NULL,
    node            text NOT NULL REFERENCES nodes,
    state           text NOT NULL DEFAULT 'ready',
    created_at      timestamptz NOT NULL DEFAULT now(),
    ready_at        timestamptz NOT NULL DEFAULT now(),
    deadline        timestamptz,
    attempts        integer NOT NULL DEFAULT 0,
    execution_id    uuid,
    first_failed_at timestamptz,
    last_failed_at  timestamptz,
    reason          text
);

CREATE INDEX ON jobs (ready_at, id) WHERE state = 'ready';

-- Apart from jobs, so that the scan can stamp a retry whose job someone holds locked.
CREATE TABLE job_retries (
    job_id     bigint PRIMARY KEY REFERENCES jobs,
    retry_at   timestamptz NOT NULL,
    expires_at timestamptz,
    checked_at timestamptz
);

CREATE INDEX ON job_retries (least(retry_at, expires_at), job_id) WHERE checked_at IS NULL;
CREATE INDEX ON job_retries (checked_at) WHERE checked_at IS NOT NULL;

CREATE TABLE job_events (
    job_id bigint NOT NULL REFERENCES jobs,
    kind   text NOT NULL
);
