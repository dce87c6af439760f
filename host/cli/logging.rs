//! Logs go to standard error, filtered by `TURNWISE_LOG`.

use std::io::{self, Write};

use tracing_subscriber::EnvFilter;

use super::output::printable;

// sqlx warns of every slow statement, with its whole text.
const DEFAULT_FILTER: &str = "warn,turnwise=info,sqlx=error";

pub fn init() {
    let filter = EnvFilter::try_from_env("TURNWISE_LOG").unwrap_or_else(|_| DEFAULT_FILTER.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(false)
        .with_target(false)
        .with_writer(|| OneLine)
        .log_internal_errors(false)
        .init();
}

/// Gets each event in one write, and keeps users' text in it from forging a line or a colour.
struct OneLine;

impl Write for OneLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = printable(String::from_utf8_lossy(event).trim_end()) + "\n";
        io::stderr().write_all(line.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
