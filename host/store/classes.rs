//! Writes the stride state. Everything here needs the queue's advisory lock.

use sqlx::Row;

use super::backlog::ready_in_lane;
use super::rows::column;
use super::{Result, Tx};
use crate::model::Timestamp;
use crate::model::backlog::{Charge, ClassId, SMOOTHING, Tiers};

/// A queue's row; the default stands for one that has none yet.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct QueueRow {
    pub tiers: Tiers,
    pub policy_revision: i64,
    pub weights_digest: i64,
}

/// What a lock holder finds on arrival.
#[derive(Debug)]
pub(crate) struct Pending {
    pub now: Timestamp,
    pub revision: i64,
    pub row: QueueRow,
    pub markers: bool,
    reports: bool,
    sleepers: bool,
}

const PENDING: &str = "
    SELECT turnwise.now(), d.revision, q.virtual_times, q.turns, q.policy_revision, q.weights_digest,
           EXISTS (SELECT FROM turnwise.markers WHERE queue = $1),
           EXISTS (SELECT FROM turnwise.reports WHERE queue = $1),
           (SELECT due_at FROM turnwise.classes WHERE NOT awake AND queue = $1 AND due_at IS NOT NULL
            ORDER BY due_at LIMIT 1) <= turnwise.now() IS TRUE
    FROM turnwise.deployment AS d LEFT JOIN turnwise.queues AS q ON q.queue = $1
    WHERE d.singleton";

const FOLD_MARKERS: &str = "
    WITH folded AS (
        DELETE FROM turnwise.markers WHERE queue = $1 RETURNING *
    ), moved_back AS (
        INSERT INTO turnwise.lanes AS l (queue, priority, class_key, type, requires, head_at, head_id)
        SELECT $1, priority, class_key, type, requires, min(available_at), min(task_id)
        FROM folded GROUP BY priority, class_key, type, requires
        ON CONFLICT (queue, priority, class_key, type, requires) DO UPDATE
        SET head_at = excluded.head_at, head_id = excluded.head_id
        WHERE (excluded.head_at, excluded.head_id) < (l.head_at, l.head_id)
    )
    INSERT INTO turnwise.classes AS c (queue, priority, class_key, due_at, due_id)
    SELECT $1, priority, class_key, min(available_at), min(task_id) FROM folded GROUP BY priority, class_key
    ON CONFLICT (queue, priority, class_key) DO UPDATE
    SET due_at = excluded.due_at, due_id = excluded.due_id, idle_since = NULL
    WHERE NOT c.awake AND (excluded.due_at < c.due_at OR c.due_at IS NULL)";

// Those woken together go oldest first, and ahead of all that were woken or served before.
const WAKE: &str = "
    UPDATE turnwise.classes AS c
    SET awake = true, pass = greatest(pass, ($3::bigint[])[priority + 1]), turn = place - woken - $4 - 1
    FROM (
        SELECT address, row_number() OVER () AS place, count(*) OVER () AS woken
        FROM (
            SELECT ctid AS address FROM turnwise.classes
            WHERE NOT awake AND queue = $1 AND due_at <= $2 ORDER BY due_at, due_id OFFSET 0
        ) AS due
    ) AS due
    WHERE c.ctid = due.address";

const FOLD_REPORTS: &str = "
    WITH folded AS (
        DELETE FROM turnwise.reports WHERE queue = $1 RETURNING *
    ), counted AS (
        INSERT INTO turnwise.activity AS a (queue, minute, priority, class_key, executions, run_us)
        SELECT $1, date_trunc('minute', at), priority, class_key, sum(executions), sum(run_us)
        FROM folded GROUP BY 2, 3, 4
        ON CONFLICT (queue, minute, priority, class_key) DO UPDATE
        SET executions = a.executions + excluded.executions, run_us = a.run_us + excluded.run_us
    ), recent AS (
        -- The exponent is capped, and the rate rounded below, because Postgres raises on underflow.
        SELECT priority, class_key, sum(run_us) / sum(executions) AS run_us,
               sum(failures)::float8 / sum(executions) AS failure_rate,
               power($2, least(sum(executions), 100)) AS kept
        FROM folded GROUP BY priority, class_key
    )
    UPDATE turnwise.classes AS c
    SET mean_run_us = coalesce(c.mean_run_us * kept + greatest(r.run_us, 1) * (1 - kept), r.run_us),
        failure_rate = round((c.failure_rate * kept + r.failure_rate * (1 - kept)) * 1e9) / 1e9
    FROM recent AS r CROSS JOIN LATERAL (
        SELECT ctid AS address FROM turnwise.classes
        WHERE queue = $1 AND priority = r.priority AND class_key = r.class_key OFFSET 0
    ) AS found
    WHERE c.ctid = found.address";

// Each cursor moves to its lane's first task that is still ready, so it never passes one that was
// skipped or locked. A task that commits later brings a marker, which moves the cursor back.
const SETTLE: &str = concat!(
    "WITH touched AS (
        SELECT * FROM unnest($3::smallint[], $4::text[], $5::bigint[], $6::bigint[], $7::bigint[], $8::smallint[], $9::smallint[])
            AS c (priority, class_key, pass, turn, stride, weight, task_weight)
    ), heads AS (
        SELECT c.*, l.address, l.head_at, l.head_id, t.available_at, t.id
        FROM touched AS c
        LEFT JOIN LATERAL (
            SELECT ctid AS address, * FROM turnwise.lanes
            WHERE queue = $1 AND priority = c.priority AND class_key = c.class_key OFFSET 0
        ) AS l ON true
        LEFT JOIN LATERAL (
            SELECT available_at, id FROM ", ready_in_lane!(), "
              AND (available_at, id) >= (l.head_at, l.head_id)
            ORDER BY available_at, id LIMIT 1
        ) AS t ON true
    ), emptied AS (
        DELETE FROM turnwise.lanes WHERE ctid = ANY (ARRAY(SELECT address FROM heads WHERE id IS NULL AND address IS NOT NULL))
    ), advanced AS (
        UPDATE turnwise.lanes AS l SET head_at = h.available_at, head_id = h.id
        FROM heads AS h WHERE l.ctid = h.address AND (h.available_at, h.id) <> (h.head_at, h.head_id)
    )
    UPDATE turnwise.classes AS c
    SET pass = coalesce(n.pass, c.pass), turn = coalesce(n.turn, c.turn), stride = coalesce(n.stride, c.stride),
        weight = coalesce(n.weight, c.weight), task_weight = coalesce(n.task_weight, c.task_weight),
        awake = c.awake AND n.due_at <= $2 IS TRUE, due_at = n.due_at, due_id = n.due_id,
        idle_since = CASE WHEN n.due_at IS NULL THEN $2 END
    FROM (
        SELECT priority, class_key, pass, turn, stride, weight, task_weight, min(available_at) AS due_at, min(id) AS due_id
        FROM heads GROUP BY priority, class_key, pass, turn, stride, weight, task_weight
    ) AS n CROSS JOIN LATERAL (
        SELECT ctid AS address FROM turnwise.classes
        WHERE queue = $1 AND priority = n.priority AND class_key = n.class_key OFFSET 0
    ) AS found
    WHERE c.ctid = found.address AND (n.pass IS NOT NULL OR n.due_at IS DISTINCT FROM c.due_at OR n.due_at > $2 AND c.awake)"
);

// jsonb gives a lookup by key that needs no join.
const REWEIGH: &str = "
    UPDATE turnwise.classes AS c
    SET weight = n.weight, pass = least(n.virtual_time + (c.pass - n.virtual_time)::numeric * c.weight / n.weight, 1::bigint << 62)
    FROM (
        SELECT ctid AS address, ($2::bigint[])[priority + 1] AS virtual_time,
               coalesce(((SELECT jsonb_object($3::text[], $4::text[])) ->> class_key)::smallint, $5, task_weight) AS weight
        FROM turnwise.classes WHERE queue = $1 OFFSET 0
    ) AS n
    WHERE c.ctid = n.address AND c.pass > n.virtual_time AND c.weight <> n.weight";

const SAVE_QUEUE: &str = "
    INSERT INTO turnwise.queues (queue, virtual_times, turns, policy_revision, weights_digest) VALUES ($1, $2, $3, $4, $5)
    ON CONFLICT (queue) DO UPDATE SET virtual_times = $2, turns = $3, policy_revision = $4, weights_digest = $5";

impl Tx<'_> {
    pub async fn pending(&mut self, queue: &str) -> Result<Pending> {
        let row = self.one(self.query(PENDING).bind(queue)).await?;
        let number = |index| {
            row.try_get::<Option<i64>, _>(index)
                .map(Option::unwrap_or_default)
        };
        let tiers = Tiers {
            virtual_times: row.try_get::<Option<[i64; 10]>, _>(2)?.unwrap_or_default(),
            turns: number(3)?,
        };
        Ok(Pending {
            now: row.try_get(0)?,
            revision: row.try_get(1)?,
            row: QueueRow {
                tiers,
                policy_revision: number(4)?,
                weights_digest: number(5)?,
            },
            markers: row.try_get(6)?,
            reports: row.try_get(7)?,
            sleepers: row.try_get(8)?,
        })
    }

    /// Folds markers and reports into the classes, and wakes those whose time has come.
    pub async fn fold(&mut self, queue: &str, pending: &Pending, tiers: &mut Tiers) -> Result<()> {
        let changed = pending.markers && self.run(self.query(FOLD_MARKERS).bind(queue)).await? > 0;
        if changed || pending.sleepers {
            let wake = self
                .query(WAKE)
                .bind(queue)
                .bind(pending.now)
                .bind(tiers.virtual_times)
                .bind(tiers.turns);
            tiers.turns += self.run(wake).await? as i64;
        }
        if pending.reports {
            self.run(self.query(FOLD_REPORTS).bind(queue).bind(SMOOTHING))
                .await?;
        }
        Ok(())
    }

    /// Records what the classes owe, advances their cursors, and puts to sleep those with nothing due.
    /// Returns how many changed.
    pub async fn settle(
        &mut self,
        queue: &str,
        now: Timestamp,
        classes: &[(ClassId, Option<Charge>)],
    ) -> Result<u64> {
        let charges = column(classes, |(_, charge)| charge.as_ref());
        let query = self
            .query(SETTLE)
            .bind(queue)
            .bind(now)
            .bind(column(classes, |(class, _)| i16::from(class.priority)))
            .bind(column(classes, |(class, _)| class.key.as_str()))
            .bind(column(&charges, |charge| charge.map(|charge| charge.pass)))
            .bind(column(&charges, |charge| charge.map(|charge| charge.turn)))
            .bind(column(&charges, |charge| {
                charge.map(|charge| charge.stride as i64)
            }))
            .bind(column(&charges, |charge| {
                charge.map(|charge| charge.weight as i16)
            }))
            .bind(column(&charges, |charge| {
                charge.map(|charge| charge.task_weight as i16)
            }));
        self.run(query).await
    }

    /// Rescales the debt of each class whose weight is no longer the one that it was charged at.
    pub async fn reweigh(
        &mut self,
        queue: &str,
        tiers: &Tiers,
        default: Option<u16>,
        weights: &[(String, u16)],
    ) -> Result<()> {
        let query = self
            .query(REWEIGH)
            .bind(queue)
            .bind(tiers.virtual_times)
            .bind(column(weights, |(key, _)| key.as_str()))
            .bind(column(weights, |(_, weight)| weight.to_string()))
            .bind(default.map(|weight| weight as i16));
        self.run(query).await.map(drop)
    }

    /// Moves every pass down by its tier's entry in `amounts`, stopping at zero.
    pub async fn lower_passes(&mut self, queue: &str, amounts: [i64; 10]) -> Result<()> {
        let sql = "UPDATE turnwise.classes SET pass = greatest(pass - ($2::bigint[])[priority + 1], 0) WHERE queue = $1 AND pass <> 0";
        self.run(self.query(sql).bind(queue).bind(amounts))
            .await
            .map(drop)
    }

    /// Strides mean nothing under another policy or config.
    pub async fn forget_service(&mut self, queue: &str) -> Result<()> {
        let sql = "UPDATE turnwise.classes SET pass = 0, stride = NULL WHERE queue = $1 AND (pass <> 0 OR stride IS NOT NULL)";
        self.run(self.query(sql).bind(queue)).await.map(drop)
    }

    pub async fn save_queue(&mut self, queue: &str, row: &QueueRow) -> Result<()> {
        let query = self
            .query(SAVE_QUEUE)
            .bind(queue)
            .bind(row.tiers.virtual_times)
            .bind(row.tiers.turns);
        self.run(query.bind(row.policy_revision).bind(row.weights_digest))
            .await
            .map(drop)
    }
}
