//! Turns a command's outcome into a message and an exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use turnwise::policy::PolicyError;

use super::output::{self, Closed};

pub const HELP: &str = "Exit status: 0 done, 2 bad input, 3 lost lease, 1 anything else.";

/// A failure that has an exit status of its own.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    BadInput(String),
}

/// An error that the user can put right by changing what they gave. It exits with status 2.
pub fn bad_input(message: impl Display) -> anyhow::Error {
    Failure::BadInput(message.to_string()).into()
}

pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen all that it wants, as `head` does.
        Err(error) if error.is::<Closed>() => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(
                io::stderr(),
                "error: {}",
                output::printable_lines(&describe(&error))
            );
            ExitCode::from(status(&error))
        }
    }
}

/// The error and its causes, leaving out a cause that the text before it already quotes.
pub fn describe(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

fn status(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        Some(Failure::BadInput(_)) => 2,
        None if error.is::<PolicyError>() => 2,
        None => 1,
    }
}
