//! Logs go to standard error, filtered by `TURNWISE_LOG`.

use std::io::{self, Write};
use std::sync::OnceLock;

use clap::{Args, ValueEnum};
use tracing_subscriber::EnvFilter;

use super::output::{printable, printable_json};

// sqlx warns of every slow statement, with its whole text.
const DEFAULT_FILTER: &str = "warn,turnwise=info,sqlx=error";

static FORMAT: OnceLock<Format> = OnceLock::new();

#[derive(Args)]
pub struct LogArgs {
    /// How to write the log
    #[arg(long, global = true, hide_short_help = true, value_name = "FORMAT")]
    #[arg(env = "TURNWISE_LOG_FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogArgs {
    pub fn init(&self) {
        let filter = EnvFilter::try_from_env("TURNWISE_LOG");
        let log = tracing_subscriber::fmt()
            .with_env_filter(filter.unwrap_or_else(|_| DEFAULT_FILTER.into()))
            .with_ansi(false)
            .with_writer(|| OneLine)
            .log_internal_errors(false);
        match FORMAT.get_or_init(|| self.log_format) {
            Format::Text => log.with_target(false).init(),
            Format::Json => log.json().flatten_event(true).with_span_list(false).init(),
        }
    }
}

/// Whether every line on standard error must be JSON.
pub fn is_json() -> bool {
    FORMAT.get() == Some(&Format::Json)
}

/// Gets each event in one write, and keeps users' text in it from forging a line or a colour.
struct OneLine;

impl Write for OneLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let escape = if is_json() { printable_json } else { printable };
        let line = escape(String::from_utf8_lossy(event).trim_end()) + "\n";
        io::stderr().write_all(line.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
