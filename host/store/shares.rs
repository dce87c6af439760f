//! How the busiest queues' executions were shared among keys, minute by minute.

use sqlx::Row;

use super::rows::count;
use super::{Result, Tx};

const SHARES: &str = "
    WITH recent AS NOT MATERIALIZED (
        SELECT * FROM turnwise.activity WHERE minute > (SELECT turnwise.now() - interval '1 hour')
    ), totals AS (
        SELECT queue, class_key, sum(executions) AS total FROM recent GROUP BY queue, class_key
    ), busiest AS (
        SELECT queue, sum(total) AS total FROM totals GROUP BY queue ORDER BY total DESC, queue LIMIT $1
    ), leaders AS (
        SELECT queue, class_key FROM busiest, LATERAL (
            SELECT class_key FROM totals WHERE totals.queue = busiest.queue
            ORDER BY totals.total DESC, class_key LIMIT $2
        ) AS keys
    )
    SELECT queue, leaders.class_key, floor(date_part('epoch', turnwise.now() - minute) / 60)::bigint,
           sum(executions)::bigint
    FROM recent JOIN busiest USING (queue) LEFT JOIN leaders USING (queue, class_key)
    GROUP BY busiest.total, queue, leaders.class_key, minute
    ORDER BY busiest.total DESC, queue, leaders.class_key, minute";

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
        let query = self
            .query(SHARES)
            .bind(i64::from(queues))
            .bind(i64::from(keys));
        self.all(query, |row| {
            Ok(Share {
                queue: row.try_get(0)?,
                key: row.try_get(1)?,
                minutes_ago: row.try_get(2)?,
                executions: count(row, 3)?,
            })
        })
        .await
    }
}
