//! What a task may carry and leave: its fields, results, progress, limits, twins and history.

mod attempts;
mod command;
mod command_line;
mod fields;
mod handlers;
mod http;
mod limits;
mod replace;
mod results;
mod unique_for;
mod waiting;

use std::time::Duration;

use turnwise::Payload;

/// Longer than any test may take.
const NEVER: Duration = Duration::from_secs(3600);

/// JSON that `jsonb` would rewrite or refuse, and that SQL would take for its own.
const AWKWARD: &str = r#"{"n": 1.10, "n": 2e3, "s": "\u0000 é'); --\\"}"#;

fn json(text: &str) -> Payload {
    Payload::from_json(text).unwrap()
}

/// A JSON string of this many bytes, quotes included.
fn json_of_size(bytes: usize) -> Payload {
    Payload::new(&"x".repeat(bytes - 2)).unwrap()
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}
