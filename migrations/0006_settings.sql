-- The settings that every host follows. They are columns of the one `deployment` row, so they change
-- under its revision, and a SQL function reads them with the limits that it already fetches.

ALTER TABLE turnwise.deployment
    -- NULL until an operator sets them.
    ADD COLUMN retention               interval CHECK (retention >= '0'),
    ADD COLUMN event_retention         interval CHECK (event_retention >= '0'),
    -- What holds meanwhile. A host that is told to keep history for longer raises these, so that a
    -- host that is told nothing does not delete it.
    ADD COLUMN default_retention       interval NOT NULL DEFAULT '24 hours',
    ADD COLUMN default_event_retention interval NOT NULL DEFAULT '24 hours',
    -- Whether an enqueue may send NOTIFY.
    ADD COLUMN notify                  boolean NOT NULL DEFAULT true,
    -- The setting `key_case`: whether A to Z in a fairness key are lower-cased.
    ADD COLUMN fold_keys               boolean NOT NULL DEFAULT true;
