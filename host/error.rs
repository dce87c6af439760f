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
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl Error {
    /// Whether the database was out of reach or gave up on the transaction, so that the same call
    /// may succeed later.
    pub fn is_transient(&self) -> bool {
        use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls};
        match self {
            Self::Database(Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed) => true,
            // Connection, rollback, resource and shutdown classes; a stall, a standby, a lock timeout.
            Self::Database(Database(error)) => error.code().is_some_and(|code| {
                ["08", "40", "53", "57", "25P03", "25006", "55P03"]
                    .iter()
                    .any(|class| code.starts_with(class))
            }),
            _ => false,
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

/// A spawned task's result.
pub(crate) async fn joined<T>(task: JoinHandle<T>) -> Result<T> {
    task.await.map_err(lost_task)
}

/// A spawned task's panic becomes the caller's. A runtime that stops looks like a closed pool.
pub(crate) fn lost_task(error: JoinError) -> Error {
    match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => sqlx::Error::PoolClosed.into(),
    }
}
