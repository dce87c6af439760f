//! Turns a command's outcome into a message and an exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use turnwise::policy::PolicyError;
use turnwise::{Error, Invalid};

use super::logging;
use super::output::{self, Closed};

pub const HELP: &str = "Exit status: 0 done, 2 bad input, 3 lost lease, 1 anything else.";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadInput(String);

/// An error that the user can put right by changing what they gave. It exits with status 2.
pub fn bad_input(message: impl Display) -> anyhow::Error {
    BadInput(message.to_string()).into()
}

/// Prints the error, if the command ended with one, and gives the exit status.
pub fn finish(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen all that it wants, as `head` does.
        Err(error) if error.is::<Closed>() => ExitCode::SUCCESS,
        Err(error) => {
            complain(&error);
            ExitCode::from(status(&error))
        }
    }
}

/// Prints an error on standard error.
pub fn complain(error: &anyhow::Error) {
    if logging::is_json() && tracing::enabled!(tracing::Level::ERROR) {
        return tracing::error!("{}", describe(error));
    }
    let _ = writeln!(
        io::stderr(),
        "error: {}",
        output::printable_lines(&describe(error))
    );
}

/// The error and its causes, leaving out a cause that the text before it already quotes.
pub fn describe(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    // sqlx adds the line in Postgres's own source, which would read as a line of the user's file.
    let database = match error.downcast_ref() {
        Some(Error::Database(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    match database.and_then(sqlx::Error::as_database_error) {
        Some(refusal) => text.replace(&refusal.to_string(), refusal.message()),
        None => text,
    }
}

fn status(error: &anyhow::Error) -> u8 {
    if let Some(PolicyError::Sandbox(_)) = error.downcast_ref() {
        return 1;
    }
    match error.downcast_ref() {
        Some(Error::LeaseLost { .. }) => 3,
        Some(Error::Policy(PolicyError::Sandbox(_))) => 1,
        Some(
            Error::Invalid(_)
            | Error::InvalidTask { .. }
            | Error::NotFound(_)
            | Error::BatchNotFound(_)
            | Error::ScheduleNotFound(_)
            | Error::Policy(_),
        ) => 2,
        _ if error.is::<BadInput>() || error.is::<Invalid>() || error.is::<PolicyError>() => 2,
        _ => 1,
    }
}
