-- What operators set. In these tables, the queue '' stands for every queue.

CREATE TABLE turnwise.deployment (
    singleton         boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    -- Rises with every change below. Each claim reads it, so no host acts on stale controls.
    revision          bigint NOT NULL DEFAULT 0,
    -- The limits of the SQL function `enqueue`.
    max_payload_bytes integer NOT NULL DEFAULT 1048576,
    max_payload_depth integer NOT NULL DEFAULT 128
);

INSERT INTO turnwise.deployment DEFAULT VALUES;

CREATE TABLE turnwise.components (
    digest    text PRIMARY KEY,
    interface text NOT NULL,
    wasm      bytea NOT NULL
);

-- The history of each slot. Its latest row is in force; one without a digest means the default.
CREATE TABLE turnwise.bindings (
    revision      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at            timestamptz NOT NULL,
    queue         text COLLATE "C" NOT NULL,
    slot          text NOT NULL,
    action        text NOT NULL,
    name          text,
    digest        text REFERENCES turnwise.components,
    config        text NOT NULL,
    -- The row that a rollback returns to.
    previous      bigint REFERENCES turnwise.bindings,
    faults        bigint NOT NULL DEFAULT 0,
    last_fault    text,
    -- Faults since streak_began, which decide on quarantine.
    streak        bigint NOT NULL DEFAULT 0,
    streak_began  timestamptz
);

CREATE INDEX bindings_by_slot ON turnwise.bindings (queue, slot, revision DESC);

-- One field of one key's controls. A later row covers an earlier one until it expires.
CREATE TABLE turnwise.key_settings (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    expires_at timestamptz,
    queue      text COLLATE "C" NOT NULL,
    key        text COLLATE "C" NOT NULL,
    field      text COLLATE "C" NOT NULL,
    -- JSON: {"<field>": value}.
    setting    text NOT NULL
);

CREATE INDEX key_settings_by_key ON turnwise.key_settings (queue, key, field);
CREATE INDEX key_settings_caps ON turnwise.key_settings (queue) WHERE field = 'max_running';
CREATE INDEX key_settings_by_expiry ON turnwise.key_settings (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE turnwise.paused_queues (
    queue text COLLATE "C" PRIMARY KEY
);

-- What each running host last said that it uses.
CREATE TABLE turnwise.host_policies (
    seen_at  timestamptz NOT NULL,
    revision bigint NOT NULL,
    host     text COLLATE "C",
    queue    text COLLATE "C",
    slot     text,
    digest   text,
    PRIMARY KEY (host, queue, slot)
);
