//! How the busiest queues' executions were shared among keys, minute by minute.

use sqlx::Row;

use super::rows::count;
use super::{Result, Tx, sql};

/// The executions of one key that ended in one minute.
pub(crate) struct Share {
    pub queue: String,
    /// None stands for all the keys that are not among the queue's busiest.
    pub key: Option<String>,
    pub minutes_ago: i64,
    pub executions: u64,
}

impl Tx<'_> {
    /// The last hour of the busiest `queues`, each with its busiest `keys`; by queue, then key.
    pub async fn shares(&mut self, queues: u32, keys: u32) -> Result<Vec<Share>> {
        let query = sql!("status/shares")
            .bind("queues", i64::from(queues))
            .bind("keys", i64::from(keys));
        self.all(query, |row| {
            Ok(Share {
                queue: row.try_get("queue")?,
                key: row.try_get("class_key")?,
                minutes_ago: row.try_get("minutes_ago")?,
                executions: count(row, "executions")?,
            })
        })
        .await
    }
}
