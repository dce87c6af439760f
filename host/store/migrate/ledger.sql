-- The migrator's own tables. Release 0.1 made the first, without its checksums.
CREATE TABLE IF NOT EXISTS turnwise.turnwise_migrations (
    version    integer PRIMARY KEY,
    name       text NOT NULL,
    breaking   boolean NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
);

ALTER TABLE turnwise.turnwise_migrations ADD COLUMN IF NOT EXISTS checksum text;

-- Which release last installed the stored functions, and for a schema of which name.
CREATE TABLE turnwise.turnwise_functions (
    singleton   boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    release     integer[] NOT NULL DEFAULT '{}',
    schema_name text NOT NULL DEFAULT '',
    digest      text NOT NULL DEFAULT ''
);

INSERT INTO turnwise.turnwise_functions DEFAULT VALUES;
