//! The questions behind `task why` and `doctor`.

use std::time::Duration;

use sqlx::Row;

use super::rows::count;
use super::{Result, Tx};
use crate::model::Task;
use crate::model::duration::interval;

/// What stands before a ready task, leaving out keys that are held.
#[derive(Debug)]
pub(crate) struct Ahead {
    pub in_urgent_tiers: u64,
    pub in_tier: u64,
    pub in_class: u64,
    pub classes: u64,
}

const AHEAD: &str = "
    SELECT count(*) FILTER (WHERE priority < $2), count(*) FILTER (WHERE priority = $2),
           count(*) FILTER (WHERE priority = $2 AND class_key = $3),
           (SELECT count(*) FROM turnwise.classes AS other, turnwise.classes AS own
            WHERE (own.queue, own.priority, own.class_key) = ($1, $2, $3)
              AND other.awake AND other.queue = $1 AND other.priority = $2 AND other.class_key <> ALL ($6)
              AND (other.pass, other.turn) < (own.pass, own.turn))
    FROM turnwise.tasks
    WHERE state = 'ready' AND queue = $1 AND available_at <= turnwise.now() AND class_key <> ALL ($6)
      AND (priority, available_at, id) < ($2, $4, $5)";

// Other roles' sessions hide their start, but not the snapshot that they hold.
const OLD_TRANSACTIONS: &str = "
    SELECT format('pid %s (user %s, application %s), %s', pid, usename, coalesce(nullif(application_name, ''), 'unnamed'),
                  coalesce('open for ' || date_trunc('second', clock_timestamp() - xact_start),
                           greatest(age(backend_xmin), age(backend_xid)) || ' transactions behind'))
    FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL
      AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)
      AND (xact_start < clock_timestamp() - $1 OR greatest(age(backend_xmin), age(backend_xid)) > 1000)
    UNION ALL
    SELECT format('prepared transaction %s', gid) FROM pg_prepared_xacts
    WHERE database = current_database() AND prepared < clock_timestamp() - $1
    UNION ALL
    SELECT format('replication slot %s', slot_name) FROM pg_replication_slots WHERE age(xmin) > 100000";

impl Tx<'_> {
    pub async fn ahead_of(&mut self, task: &Task, held: &[String]) -> Result<Ahead> {
        let query = self
            .query(AHEAD)
            .bind(&task.queue)
            .bind(i16::from(task.priority))
            .bind(task.class());
        let row = self
            .one(query.bind(task.available_at).bind(task.id).bind(held))
            .await?;
        Ok(Ahead {
            in_urgent_tiers: count(&row, 0)?,
            in_tier: count(&row, 1)?,
            in_class: count(&row, 2)?,
            classes: count(&row, 3)?,
        })
    }

    /// Names whatever has kept vacuum back for longer than `age`, or for many transactions.
    pub async fn old_transactions(&mut self, age: Duration) -> Result<Vec<String>> {
        self.all(self.query(OLD_TRANSACTIONS).bind(interval(age)), |row| {
            row.try_get(0)
        })
        .await
    }

    pub async fn server_version(&mut self) -> Result<String> {
        self.one(self.query("SELECT current_setting('server_version')"))
            .await?
            .try_get(0)
    }
}
