//! Copies an error, for a failure that several callers share.
//!
//! `sqlx::Error` cannot be cloned, so a copy is rebuilt from what callers can observe.

use std::borrow::Cow;
use std::error::Error as StdError;
use std::io;

use sqlx::error::{DatabaseError, ErrorKind};

use super::Error;

impl Error {
    /// An error with the same variant, message, code, SQLSTATE and transience. Only the original
    /// can be downcast to `PgDatabaseError`, so give that to one of the callers.
    pub(crate) fn duplicate(&self) -> Self {
        match self {
            Self::Invalid(invalid) => Self::Invalid(invalid.clone()),
            Self::InvalidTask { index, invalid } => Self::InvalidTask {
                index: *index,
                invalid: invalid.clone(),
            },
            &Self::LeaseLost { id, state } => Self::LeaseLost { id, state },
            &Self::NotFound(id) => Self::NotFound(id),
            &Self::BatchNotFound(id) => Self::BatchNotFound(id),
            Self::ScheduleNotFound(name) => Self::ScheduleNotFound(name.clone()),
            Self::Policy(error) => Self::Policy(error.clone()),
            Self::StandIn(fault) => Self::StandIn(fault.clone()),
            Self::Schema(problem) => Self::Schema(problem.clone()),
            Self::Database(error) => Self::Database(duplicate_sqlx(error)),
            &Self::TimedOut { operation, limit } => Self::TimedOut { operation, limit },
            Self::RuntimeStopped => Self::RuntimeStopped,
            &Self::OutcomesUnrecorded { count } => Self::OutcomesUnrecorded { count },
            Self::Undecodable(problem) => Self::Undecodable(problem.clone()),
        }
    }
}

fn duplicate_sqlx(error: &sqlx::Error) -> sqlx::Error {
    use sqlx::Error::{Database, InvalidArgument, Io, PoolClosed, PoolTimedOut, Protocol, Tls};
    match error {
        Database(error) => Database(Box::new(ServerError {
            text: error.to_string(),
            message: error.message().into(),
            sqlstate: error.code().map(Cow::into_owned),
            constraint: error.constraint().map(Into::into),
            table: error.table().map(Into::into),
        })),
        Io(error) => Io(io::Error::new(error.kind(), error.to_string())),
        Tls(error) => Tls(error.to_string().into()),
        Protocol(problem) => Protocol(problem.clone()),
        PoolTimedOut => PoolTimedOut,
        PoolClosed => PoolClosed,
        // The rest are bugs or bad settings, and never transient. This variant prints its text as it is.
        other => InvalidArgument(other.to_string()),
    }
}

/// A copy of an error that Postgres sent.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
struct ServerError {
    text: String,
    message: String,
    sqlstate: Option<String>,
    constraint: Option<String>,
    table: Option<String>,
}

impl DatabaseError for ServerError {
    fn message(&self) -> &str {
        &self.message
    }

    fn code(&self) -> Option<Cow<'_, str>> {
        self.sqlstate.as_deref().map(Cow::Borrowed)
    }

    fn constraint(&self) -> Option<&str> {
        self.constraint.as_deref()
    }

    fn table(&self) -> Option<&str> {
        self.table.as_deref()
    }

    fn kind(&self) -> ErrorKind {
        match self.sqlstate.as_deref() {
            Some("23502") => ErrorKind::NotNullViolation,
            Some("23503") => ErrorKind::ForeignKeyViolation,
            Some("23505") => ErrorKind::UniqueViolation,
            Some("23514") => ErrorKind::CheckViolation,
            Some("23P01") => ErrorKind::ExclusionViolation,
            _ => ErrorKind::Other,
        }
    }

    fn as_error(&self) -> &(dyn StdError + Send + Sync + 'static) {
        self
    }

    fn as_error_mut(&mut self) -> &mut (dyn StdError + Send + Sync + 'static) {
        self
    }

    fn into_error(self: Box<Self>) -> Box<dyn StdError + Send + Sync + 'static> {
        self
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::Invalid;

    fn from_server(sqlstate: &str) -> Error {
        Error::from(sqlx::Error::from(ServerError {
            text: "no at line 7".into(),
            message: "no".into(),
            sqlstate: Some(sqlstate.into()),
            constraint: None,
            table: None,
        }))
    }

    #[test]
    fn a_copy_keeps_the_message_code_sqlstate_and_transience() {
        let reset = io::Error::from(io::ErrorKind::ConnectionReset);
        let timed_out = Error::TimedOut {
            operation: "a claim",
            limit: Duration::from_secs(1),
        };
        let unreadable = sqlx::Error::Decode("unknown state".into());
        let cases: [(Error, &str, bool); 11] = [
            (from_server("40P01"), "database_unavailable", true),
            (from_server("23505"), "database_error", false),
            (sqlx::Error::Io(reset).into(), "database_unavailable", true),
            (sqlx::Error::PoolClosed.into(), "database_unavailable", true),
            (sqlx::Error::RowNotFound.into(), "database_error", false),
            (unreadable.into(), "undecodable", false),
            (timed_out, "timed_out", true),
            (Error::RuntimeStopped, "runtime_stopped", true),
            (
                Error::OutcomesUnrecorded { count: 2 },
                "outcomes_unrecorded",
                true,
            ),
            (Error::NotFound(1), "not_found", false),
            (Invalid::new("queue", "empty").into(), "invalid", false),
        ];
        for (error, code, transient) in cases {
            let copy = error.duplicate();
            assert_eq!(copy.to_string(), error.to_string());
            assert_eq!(copy.sqlstate(), error.sqlstate());
            for each in [error, copy] {
                assert_eq!((each.code(), each.is_transient()), (code, transient));
            }
        }
    }
}
