//! Reads a task's history of attempts, which `tasks/move.sql` writes.

use sqlx::Row;

use super::rows::variant;
use super::{Result, Tx, sql};
use crate::model::{AttemptOutcome, AttemptRecord};

impl Tx<'_> {
    /// The task's executions, oldest first.
    pub async fn attempts(&mut self, id: i64) -> Result<Vec<AttemptRecord>> {
        self.all(sql!("attempts/list").bind("id", id), |row| {
            Ok(AttemptRecord {
                number: row.try_get::<i32, _>("number")? as u32,
                execution_id: row.try_get("execution_id")?,
                started_at: row.try_get("started_at")?,
                ended_at: row.try_get("ended_at")?,
                outcome: variant(row, "outcome")?.unwrap_or(AttemptOutcome::Unknown),
                error: row.try_get("error")?,
                error_kind: row.try_get("error_kind")?,
            })
        })
        .await
    }
}
