//! The crate's one error type, and how timeouts and lost tasks become it.

mod duplicate;

use std::any::Any;
use std::borrow::Cow;
use std::time::Duration;

use humantime::format_duration;
use tokio::task::{JoinError, JoinHandle};

use crate::model::{Invalid, TaskState};
use crate::policy::{Fault, PolicyError};

/// The result of an engine call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an engine call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument was refused, and nothing changed.
    #[error(transparent)]
    Invalid(#[from] Invalid),

    /// One task of a batch was refused, and none was enqueued.
    #[error("task at index {index}: {invalid}")]
    #[non_exhaustive]
    InvalidTask {
        /// Its place in the batch, from 0.
        index: usize,
        /// What is wrong with it.
        invalid: Invalid,
    },

    /// The execution no longer holds the task, and nothing changed.
    #[error("lost lease on task {id}: {}", whereabouts(*state))]
    #[non_exhaustive]
    LeaseLost {
        /// The task.
        id: i64,
        /// The task's state now; none when it has finished and is no longer kept.
        state: Option<TaskState>,
    },

    /// No task has this id.
    #[error("there is no task {0}")]
    NotFound(i64),

    /// A component or its config was refused; the active policy stays in place.
    #[error(transparent)]
    Policy(#[from] PolicyError),

    /// A policy faulted, and so did the built-in that stands in for it.
    #[error("the stand-in policy failed: {0}")]
    StandIn(#[from] Fault),

    /// The schema is missing, older than this release, or too new for it.
    #[error("{0}")]
    Schema(String),

    /// Postgres failed, or could not be reached.
    #[error("database: {}", database_message(.0))]
    Database(sqlx::Error),

    /// Postgres did not answer in time. The operation may or may not have been committed.
    #[error("{operation} got no answer from the database in {}", format_duration(*limit))]
    #[non_exhaustive]
    TimedOut {
        /// What was given up, in words.
        operation: &'static str,
        /// How long it was given.
        limit: Duration,
    },

    /// The async runtime shut down during the call.
    #[error("the async runtime is shutting down")]
    RuntimeStopped,

    /// A worker stopped before it could record how some of its tasks ended.
    #[error(
        "the worker stopped with {count} outcomes unrecorded; those tasks run again when their leases expire"
    )]
    #[non_exhaustive]
    OutcomesUnrecorded {
        /// How many tasks.
        count: usize,
    },

    /// The database holds a value that this release cannot read.
    #[error("cannot read a stored value: {0}")]
    Undecodable(String),

    /// No batch has this id.
    #[error("there is no batch {0}")]
    BatchNotFound(i64),

    /// No schedule has this name.
    #[error("there is no schedule `{0}`")]
    ScheduleNotFound(String),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match error {
            // How the store's readers, which must return sqlx's error, refuse a value.
            sqlx::Error::Decode(cause) => Self::Undecodable(cause.to_string()),
            error => Self::Database(error),
        }
    }
}

/// The SQLSTATEs, or classes of them, after which the same call may succeed.
const TRANSIENT_SQLSTATES: [&str; 7] = [
    "08",    // the connection failed
    "40",    // a deadlock or a serialization failure
    "53",    // no disk, memory or connection is left
    "57",    // a shutdown, or a cancelled statement
    "25P03", // the transaction sat idle for too long
    "25006", // the server is a standby
    "55P03", // a lock timeout
];

impl Error {
    /// A name for this kind of error that never changes, for programs, logs and metrics. HTTP
    /// problems carry it as `code`. Later releases may add names.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Invalid(_) | Self::InvalidTask { .. } => "invalid",
            Self::LeaseLost { .. } => "lease_lost",
            Self::NotFound(_) | Self::BatchNotFound(_) | Self::ScheduleNotFound(_) => "not_found",
            Self::Policy(_) => "policy_refused",
            Self::StandIn(_) => "stand_in_failed",
            Self::Schema(_) => "schema_mismatch",
            Self::Database(_) if self.is_transient() => "database_unavailable",
            Self::Database(_) => "database_error",
            Self::TimedOut { .. } => "timed_out",
            Self::RuntimeStopped => "runtime_stopped",
            Self::OutcomesUnrecorded { .. } => "outcomes_unrecorded",
            Self::Undecodable(_) => "undecodable",
        }
    }

    /// Whether the database was out of reach or gave up on the transaction, so that the same call
    /// may succeed later.
    pub fn is_transient(&self) -> bool {
        use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls};
        match self {
            Self::Database(Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed)
            | Self::TimedOut { .. }
            | Self::RuntimeStopped
            | Self::OutcomesUnrecorded { .. } => true,
            _ => self.has_sqlstate(&TRANSIENT_SQLSTATES),
        }
    }

    /// Whether Postgres sent this error, with a SQLSTATE that starts with one of `prefixes`.
    pub(crate) fn has_sqlstate(&self, prefixes: &[&str]) -> bool {
        self.sqlstate()
            .is_some_and(|code| prefixes.iter().any(|prefix| code.starts_with(prefix)))
    }

    pub(crate) fn sqlstate(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Database(error) => error.as_database_error()?.code(),
            _ => None,
        }
    }
}

fn whereabouts(state: Option<TaskState>) -> String {
    match state {
        Some(TaskState::Leased) => "another execution holds it".into(),
        Some(state) => format!("its state is now {state}"),
        None => "it has finished".into(),
    }
}

/// sqlx adds a line number of Postgres's own source, which users take for a line of their file.
fn database_message(error: &sqlx::Error) -> String {
    error
        .as_database_error()
        .map_or_else(|| error.to_string(), |error| error.message().into())
}

/// Runs `work`, and drops it with [`Error::TimedOut`] if it takes longer than `limit`.
pub(crate) async fn within<T, E: Into<Error>>(
    limit: Duration,
    operation: &'static str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    match tokio::time::timeout(limit, work).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(Error::TimedOut { operation, limit }),
    }
}

/// What a caught panic said.
pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied());
    message.unwrap_or("no message")
}

/// A spawned task's result.
pub(crate) async fn joined<T>(task: JoinHandle<T>) -> Result<T> {
    task.await.map_err(lost_task)
}

/// A spawned task's panic becomes the caller's. Nothing but a stopping runtime cancels one.
pub(crate) fn lost_task(error: JoinError) -> Error {
    match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Error::RuntimeStopped,
    }
}
