//! What waits and what is stalled, as the metrics show it.

use sqlx::Row;

use super::rows::count;
use super::{Result, Tx, sql};
use crate::model::Timestamp;

/// The due and the running tasks of one queue, or of one class in it.
pub(crate) struct Load {
    pub queue: String,
    /// A priority and a key; none for the queue as a whole.
    pub class: Option<(i16, String)>,
    pub ready: u64,
    pub running: u64,
    /// In the last five minutes, and the rest of the minute in which they began.
    pub failures: u64,
    /// The ready tasks that a pause, a limit, a governor or another task keeps from starting.
    pub held: u64,
    /// How long the oldest ready task has waited.
    pub wait_s: f64,
    /// How long the oldest that nothing holds has waited.
    pub late_s: f64,
}

/// What the watchdog has found on one queue, for one cause.
pub(crate) struct StallCount {
    pub queue: String,
    pub cause: String,
    pub stalls: u64,
}

impl Tx<'_> {
    /// Of each queue, of the `busiest` classes, and of the `leaders` by each of the other figures.
    pub async fn loads(&mut self, now: Timestamp, busiest: u32, leaders: u32) -> Result<Vec<Load>> {
        let query = sql!("metrics/loads")
            .bind("now", now)
            .bind("busiest", i64::from(busiest))
            .bind("leaders", i64::from(leaders));
        self.all(query, |row| {
            let priority: Option<i16> = row.try_get("priority")?;
            Ok(Load {
                queue: row.try_get("queue")?,
                class: priority.zip(row.try_get("class_key")?),
                ready: count(row, "ready")?,
                running: count(row, "running")?,
                failures: count(row, "failures")?,
                held: count(row, "held")?,
                wait_s: row.try_get("wait_s")?,
                late_s: row.try_get("late_s")?,
            })
        })
        .await
    }

    pub async fn stall_counts(&mut self) -> Result<Vec<StallCount>> {
        self.all(sql!("metrics/stalls"), |row| {
            Ok(StallCount {
                queue: row.try_get("queue")?,
                cause: row.try_get("cause")?,
                stalls: count(row, "stalls")?,
            })
        })
        .await
    }
}
