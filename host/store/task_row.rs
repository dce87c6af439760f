//! The one form in which a task is read, whether it is live or finished.
//!
//! A statement reads many tenants' tasks at once, so no value that a column can hold may fail it,
//! not even one that was written by hand.

use sqlx::postgres::PgRow;
use sqlx::{Decode, Postgres, Row, ValueRef};

use super::Result;
use super::rows::variant;
use crate::model::{Payload, Task, TaskState, Timestamp};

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
            payload: payload(row.try_get("payload")?)?,
            priority: row.try_get::<i16, _>("priority")? as u8,
            fairness_key: row.try_get("fairness_key")?,
            fairness_weight: row.try_get::<i16, _>("fairness_weight")? as u16,
            requires: row.try_get("requires")?,
            enqueued_at: row.try_get("enqueued_at")?,
            available_at: time(row, "available_at")?.unwrap_or_default(),
            deadline: time(row, "deadline")?,
            unique_key: row.try_get("unique_key")?,
            parent: row.try_get("parent")?,
            state: variant(row, "state")?.unwrap_or(TaskState::Unknown),
            attempts: row.try_get::<i32, _>("attempts")? as u32,
            execution_id: row.try_get("execution_id")?,
            lease_expires_at: time(row, "lease_expires_at")?,
            retry_at: time(row, "retry_at")?,
            reason: row.try_get("reason")?,
            last_error: row.try_get("last_error")?,
        })
    }
}

/// Text that is not JSON becomes a JSON string, which its handler can refuse.
fn payload(text: &str) -> Result<Payload> {
    Payload::from_json(text)
        .or_else(|_| Payload::new(text))
        .map_err(|error| sqlx::Error::Decode(error.into()))
}

/// Reads `infinity` and `-infinity`, which sqlx cannot, as the years 9999 and 1.
fn time(row: &PgRow, column: &str) -> Result<Option<Timestamp>> {
    const INFINITY: &[u8] = &i64::MAX.to_be_bytes();
    const MINUS_INFINITY: &[u8] = &i64::MIN.to_be_bytes();
    let value = row.try_get_raw(column)?;
    if value.is_null() {
        return Ok(None);
    }
    // The simple protocol sends text, and the extended one binary.
    Ok(match value.as_bytes().map_err(sqlx::Error::Decode)? {
        b"infinity" | INFINITY => Timestamp::from_timestamp(253_402_300_799, 0),
        b"-infinity" | MINUS_INFINITY => Timestamp::from_timestamp(-62_135_596_800, 0),
        _ => Some(Decode::<Postgres>::decode(value).map_err(sqlx::Error::Decode)?),
    })
}
