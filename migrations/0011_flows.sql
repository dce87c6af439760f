-- Flows, their order and their caps. docs/architecture.md explains them.

ALTER TABLE turnwise.tasks ADD COLUMN ordered boolean NOT NULL DEFAULT false;
ALTER TABLE turnwise.finished
    ADD COLUMN ordered boolean NOT NULL DEFAULT false,
    ADD COLUMN flow    text COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE turnwise.cancelled_leases
    ADD COLUMN ordered boolean NOT NULL DEFAULT false,
    ADD COLUMN flow    text COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE turnwise.reports ADD COLUMN flow text COLLATE "C" NOT NULL DEFAULT '';

-- Such a marker moves no head. It says that an ordered task of its flow has come or gone.
ALTER TABLE turnwise.markers ADD COLUMN ordered boolean NOT NULL DEFAULT false;
