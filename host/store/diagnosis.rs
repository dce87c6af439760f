//! The questions behind `task why`, `doctor` and health checks.

use std::time::Duration;

use sqlx::Row;

use super::connection::can_write;
use super::rows::count;
use super::{Lock, Result, Store, Tx, sql};
use crate::model::Task;
use crate::model::duration::interval;

/// What stands before a ready task, leaving out keys that are held.
#[derive(Debug)]
pub(crate) struct Ahead {
    pub in_urgent_tiers: u64,
    pub in_tier: u64,
    pub in_flow: u64,
    /// The other flows of its class that have older tasks.
    pub flows: u64,
    pub classes: u64,
}

pub(crate) struct Server {
    pub version: String,
    pub encoding: String,
}

/// A session that holds an advisory lock, which may be the application's own.
pub(crate) struct LockHolder {
    key: i64,
    pub description: String,
}

impl LockHolder {
    pub fn holds(&self, lock: Lock<'_>, schema: &str) -> bool {
        self.key == lock.key(schema)
    }
}

impl Store {
    /// Whether a connection of the pool can write. Fails if it cannot read the schema's tables.
    pub async fn takes_writes(&self) -> Result<bool> {
        let mut tx = self.begin().await?;
        tx.now_and_revision().await?;
        if !can_write(&mut tx.inner).await? {
            // Without a commit the connection is closed, so the next may reach a new primary.
            return Ok(false);
        }
        tx.commit().await.map(|()| true)
    }
}

impl Tx<'_> {
    pub async fn ahead_of(&mut self, task: &Task, flow: &str, held: &[String]) -> Result<Ahead> {
        let query = sql!("diagnosis/ahead")
            .bind("queue", &task.queue)
            .bind("priority", i16::from(task.priority))
            .bind("class_key", task.class())
            .bind("available_at", task.available_at)
            .bind("id", task.id)
            .bind("flow", flow)
            .bind("held", held);
        let row = self.one(query).await?;
        Ok(Ahead {
            in_urgent_tiers: count(&row, "in_urgent_tiers")?,
            in_tier: count(&row, "in_tier")?,
            in_flow: count(&row, "in_flow")?,
            flows: count(&row, "flows")?,
            classes: count(&row, "classes")?,
        })
    }

    /// Names whatever has kept vacuum back for longer than `age`, or for many transactions.
    pub async fn old_transactions(&mut self, age: Duration) -> Result<Vec<String>> {
        let query = sql!("diagnosis/old_transactions").bind("age", interval(age));
        self.all(query, |row| row.try_get("description")).await
    }

    /// The sessions that have held an advisory lock for longer than `age`.
    pub async fn lock_holders(&mut self, age: Duration) -> Result<Vec<LockHolder>> {
        let query = sql!("diagnosis/lock_holders").bind("age", interval(age));
        self.all(query, |row| {
            Ok(LockHolder {
                key: row.try_get("key")?,
                description: row.try_get("description")?,
            })
        })
        .await
    }

    pub async fn server(&mut self) -> Result<Server> {
        let row = self.one(sql!("diagnosis/server")).await?;
        Ok(Server {
            version: row.try_get("version")?,
            encoding: row.try_get("encoding")?,
        })
    }
}
