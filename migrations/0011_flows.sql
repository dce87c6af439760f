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
CREATE INDEX markers_by_flow ON turnwise.markers (queue, class_key, flow, writer) WHERE ordered;

-- Order -------------------------------------------------------------------------------------------

-- The sum keeps the planner from walking the primary key instead.
CREATE INDEX tasks_gated ON turnwise.tasks (hashtextextended(flow, hashtextextended(class_key, hashtext(queue))), (id + 0)) WHERE gated;

-- Each flow that has ordered tasks. Only the holder of the queue's lock writes it.
CREATE TABLE turnwise.ordered_flows (
    -- The one task that has been let into line. It may have ended since.
    admitted  bigint,
    -- No gated task has a lower id, unless a marker says so.
    from_id   bigint NOT NULL,
    queue     text COLLATE "C",
    class_key text COLLATE "C",
    flow      text COLLATE "C",
    PRIMARY KEY (queue, class_key, flow)
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

-- Turns -------------------------------------------------------------------------------------------

-- In a class that has flows, each lane has a rank, and the lowest goes next: see `rank_at`. The rank
-- '\xff' holds a lane whose flow is at its cap.
ALTER TABLE turnwise.lanes ADD COLUMN rank bytea, SET (autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX lanes_by_rank ON turnwise.lanes (queue, class_key, priority, type, requires, rank) WHERE rank < '\xff';
-- The sum keeps the planner from taking `lanes_by_age` for this, and walking the lanes of other types.
CREATE INDEX lanes_by_head ON turnwise.lanes (queue, class_key, priority, type, requires, head_at, (head_id + 0)) WHERE rank < '\xff';
CREATE INDEX lanes_held ON turnwise.lanes (queue, class_key, flow) WHERE rank = '\xff';

ALTER TABLE turnwise.classes
    -- None of its lanes has a lower rank. Null while it has no flows.
    ADD COLUMN first_rank bytea,
    -- Where a lane that gains work joins: just ahead of those that were served last.
    ADD COLUMN entry_rank bytea;

-- Caps and limits ---------------------------------------------------------------------------------

CREATE INDEX key_settings_flow_caps ON turnwise.key_settings (queue) WHERE field = 'flow_max_running';

-- A flow's leases, as of the reports that are folded. It is kept only while the queue `counts_flows`.
CREATE TABLE turnwise.flow_counts (
    running   integer NOT NULL,
    queue     text COLLATE "C",
    class_key text COLLATE "C",
    flow      text COLLATE "C",
    PRIMARY KEY (queue, class_key, flow)
) WITH (fillfactor = 70, vacuum_truncate = false);

ALTER TABLE turnwise.queues
    ADD COLUMN flow_turns   bigint NOT NULL DEFAULT 0,
    ADD COLUMN counts_flows boolean NOT NULL DEFAULT false;

-- Operators' limits on a queue and its types are rulings too, of the governor -1. This is a
-- `model::rulings::Meter`, for one that has a rate.
ALTER TABLE turnwise.rulings ADD COLUMN meter jsonb;
