//! The one form in which a task is read, whether it is live or finished.

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::Result;
use super::rows::{json, variant};
use crate::model::{Task, TaskState, Timestamp};

/// The columns in `sql/task_columns.sql`: a task, and what only the host needs to know of it.
#[derive(Debug, Clone)]
pub(crate) struct TaskRow {
    pub task: Task,
    /// How its latest execution ended, as in [`Ending::as_str`](super::Ending::as_str).
    pub outcome: Option<String>,
    pub first_failed_at: Option<Timestamp>,
}

impl TaskRow {
    pub(super) fn read(row: &PgRow) -> Result<Self> {
        Ok(Self {
            task: Self::read_task(row)?,
            outcome: row.try_get("outcome")?,
            first_failed_at: row.try_get("first_failed_at")?,
        })
    }

    pub(super) fn read_task(row: &PgRow) -> Result<Task> {
        Ok(Task {
            id: row.try_get("id")?,
            queue: row.try_get("queue")?,
            task_type: row.try_get("type")?,
            payload: json(row, "payload")?,
            priority: row.try_get::<i16, _>("priority")? as u8,
            fairness_key: row.try_get("fairness_key")?,
            fairness_weight: row.try_get::<i16, _>("fairness_weight")? as u16,
            requires: row.try_get("requires")?,
            enqueued_at: row.try_get("enqueued_at")?,
            available_at: row.try_get("available_at")?,
            deadline: row.try_get("deadline")?,
            unique_key: row.try_get("unique_key")?,
            parent: row.try_get("parent")?,
            state: variant(row, "state")?.unwrap_or(TaskState::Unknown),
            attempts: row.try_get::<i32, _>("attempts")? as u32,
            execution_id: row.try_get("execution_id")?,
            lease_expires_at: row.try_get("lease_expires_at")?,
            retry_at: row.try_get("retry_at")?,
            reason: row.try_get("reason")?,
            last_error: row.try_get("last_error")?,
        })
    }
}
