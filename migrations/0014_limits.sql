-- Operators' limits over all keys. A later row covers an earlier one until it expires.
CREATE TABLE turnwise.limit_settings (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    expires_at timestamptz,
    -- '' stands for every queue.
    queue      text COLLATE "C" NOT NULL,
    -- '' stands for the queue as a whole.
    type       text COLLATE "C" NOT NULL,
    field      text COLLATE "C" NOT NULL,
    -- JSON: {"<field>": value}.
    setting    text NOT NULL
);

CREATE INDEX limit_settings_by_subject ON turnwise.limit_settings (queue, type, field);
