//! The questions behind `task why` and `doctor`.

use std::time::Duration;

use sqlx::Row;

use super::rows::count;
use super::{Result, Tx, sql};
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

impl Tx<'_> {
    pub async fn ahead_of(&mut self, task: &Task, held: &[String]) -> Result<Ahead> {
        let query = sql!("diagnosis/ahead")
            .bind("queue", &task.queue)
            .bind("priority", i16::from(task.priority))
            .bind("class_key", task.class())
            .bind("available_at", task.available_at)
            .bind("id", task.id)
            .bind("held", held);
        let row = self.one(query).await?;
        Ok(Ahead {
            in_urgent_tiers: count(&row, "in_urgent_tiers")?,
            in_tier: count(&row, "in_tier")?,
            in_class: count(&row, "in_class")?,
            classes: count(&row, "classes")?,
        })
    }

    /// Names whatever has kept vacuum back for longer than `age`, or for many transactions.
    pub async fn old_transactions(&mut self, age: Duration) -> Result<Vec<String>> {
        let query = sql!("diagnosis/old_transactions").bind("age", interval(age));
        self.all(query, |row| row.try_get("description")).await
    }

    pub async fn server_version(&mut self) -> Result<String> {
        self.one(sql!("diagnosis/server_version"))
            .await?
            .try_get("version")
    }
}
