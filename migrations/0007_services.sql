-- What each host last said of each of its background services, so that `doctor` can tell from
-- another process whether they work. A host writes only its own rows, and so waits for no other.
CREATE TABLE turnwise.host_services (
    seen_at      timestamptz NOT NULL,
    -- Null until a step has succeeded.
    succeeded_at timestamptz,
    -- False once the host has shut down in order.
    running      boolean NOT NULL,
    host         text COLLATE "C",
    service      text COLLATE "C",
    -- Why the latest step failed; null if it did not.
    failure      text,
    PRIMARY KEY (host, service)
);
