//! What one key's page reads, through the indexes that claims use.

use sqlx::Row;

use super::Minute;
use crate::model::Timestamp;
use crate::store::rows::count;
use crate::store::{Result, Tx, sql};

/// The tasks in line of one flow and one type.
pub(crate) struct Lane {
    /// Empty for tasks that name none.
    pub flow: String,
    pub task_type: String,
    pub tasks: u64,
    pub running: u64,
    pub waiting_since: Option<Timestamp>,
    /// Whether its flow may run no more.
    pub at_cap: bool,
}

impl Lane {
    /// Its tasks are counted no further.
    pub const MOST_TASKS: u64 = 1000;
}

impl Tx<'_> {
    /// The key's `limit` oldest lanes.
    pub async fn oldest_lanes(&mut self, queue: &str, key: &str, limit: u32) -> Result<Vec<Lane>> {
        let query = sql!("console/flows")
            .bind("queue", queue)
            .bind("key", key)
            .bind("limit", i64::from(limit))
            .bind("most", Lane::MOST_TASKS as i64);
        self.all(query, |row| {
            Ok(Lane {
                flow: row.try_get("flow")?,
                task_type: row.try_get("type")?,
                tasks: count(row, "tasks")?,
                running: count(row, "running")?,
                waiting_since: row.try_get("waiting_since")?,
                at_cap: row.try_get("at_cap")?,
            })
        })
        .await
    }

    /// The key's executions in the hour up to `now`.
    pub async fn key_minutes(
        &mut self,
        queue: &str,
        key: &str,
        now: Timestamp,
    ) -> Result<Vec<Minute>> {
        let query = sql!("console/key_minutes")
            .bind("queue", queue)
            .bind("key", key)
            .bind("now", now);
        self.all(query, |row| {
            Ok(Minute {
                key: Some(key.into()),
                start: row.try_get("minute")?,
                executions: count(row, "executions")?,
            })
        })
        .await
    }
}
