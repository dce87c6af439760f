//! Counters of starts and outcomes by queue and type, over all hosts.
//!
//! Claims and outcomes write reports, a fold sums those into tallies, and upkeep adds these to the totals.

#[cfg(feature = "http")]
use sqlx::Row;

use super::rows::count;
use super::{Result, Tx, sql};

/// The pairs of a queue and a type that are counted by name.
const NAMED: i64 = 200;

/// What the tasks of one type on one queue have done. Both names are empty for all the unnamed ones.
#[cfg(feature = "http")]
pub(crate) struct Total {
    pub queue: String,
    pub task_type: String,
    pub started: u64,
    pub completed: u64,
    pub failed: u64,
    /// Over the starts, from when each task was due.
    pub wait_s: f64,
    /// Over the completions and failures.
    pub run_s: f64,
}

impl Tx<'_> {
    /// Adds up to `limit` tallies to the totals, and says how many. One host may do so at a time.
    pub(super) async fn add_tallies(&mut self, limit: u32) -> Result<u64> {
        let query = sql!("totals/add_tallies")
            .bind("limit", i64::from(limit))
            .bind("most", NAMED);
        count(&self.one(query).await?, "taken")
    }

    #[cfg(feature = "http")]
    pub async fn totals(&mut self) -> Result<Vec<Total>> {
        self.all(sql!("totals/list").bind("most", NAMED), |row| {
            Ok(Total {
                queue: row.try_get("queue")?,
                task_type: row.try_get("type")?,
                started: count(row, "started")?,
                completed: count(row, "completed")?,
                failed: count(row, "failed")?,
                wait_s: row.try_get("wait_s")?,
                run_s: row.try_get("run_s")?,
            })
        })
        .await
    }
}
