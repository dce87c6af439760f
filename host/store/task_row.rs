//! The one form in which a task is read, whether it is live or finished.
//!
//! A statement reads many tenants' tasks at once, so no value that a column can hold may fail it,
//! not even one that was written by hand.

use std::time::Duration;

use sqlx::postgres::PgRow;
use sqlx::{Decode, Postgres, Row, ValueRef};

use super::Result;
use super::rows::{or_default, variant};
use crate::model::{Payload, Task, TaskState, Timestamp};

/// The columns in `sql/task_columns.sql`: a task, and what only the host needs to know of it.
#[derive(Debug, Clone)]
pub(crate) struct TaskRow {
    pub task: Task,
    /// How its latest execution ended, as in [`Ending::as_str`](super::Ending::as_str).
    pub outcome: Option<String>,
    pub first_failed_at: Option<Timestamp>,
    /// Its lease can get no longer, because of its `timeout`.
    pub lease_ends_at_timeout: bool,
}

impl TaskRow {
    pub(super) fn read(row: &PgRow) -> Result<Self> {
        Ok(Self {
            task: Self::read_task(row)?,
            outcome: row.try_get("outcome")?,
            first_failed_at: row.try_get("first_failed_at")?,
            lease_ends_at_timeout: or_default(row, "lease_ends_at_timeout")?,
        })
    }

    /// For a statement that may find a finished task, and so selects `result` too.
    pub(super) fn read_with_result(row: &PgRow) -> Result<Self> {
        let mut read = Self::read(row)?;
        read.task.result = optional_json(row, "result")?;
        Ok(read)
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
            error_kind: row.try_get("error_kind")?,
            flow: row.try_get("flow")?,
            ordered: row.try_get("ordered")?,
            batch: row.try_get("batch")?,
            behind: row.try_get("behind")?,
            max_attempts: row
                .try_get::<Option<i32>, _>("max_attempts")?
                .map(|most| most.max(0) as u32),
            timeout: row
                .try_get::<Option<i64>, _>("timeout_us")?
                .map(|micros| Duration::from_micros(micros.max(0) as u64)),
            metadata: optional_json(row, "metadata")?,
            progress: optional_json(row, "progress")?,
            result: None,
        })
    }
}

/// Text that is not JSON becomes a JSON string, which its handler can refuse.
fn payload(text: &str) -> Result<Payload> {
    Payload::from_json(text)
        .or_else(|_| Payload::new(text))
        .map_err(|error| sqlx::Error::Decode(error.into()))
}

fn optional_json(row: &PgRow, column: &str) -> Result<Option<Payload>> {
    let text: Option<&str> = row.try_get(column)?;
    text.map(payload).transpose()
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
