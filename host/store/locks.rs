//! Advisory locks.

use sha2::{Digest, Sha256};

/// A transaction-level advisory lock, private to one schema.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Lock<'a> {
    Migration,
    Publishing,
    Purging,
    Queue(&'a str),
    /// The recount of a queue's running tasks.
    Counting(&'a str),
}

impl Lock<'_> {
    pub(super) fn key(self, schema: &str) -> i64 {
        let (kind, subject) = match self {
            Self::Migration => ("migration", ""),
            Self::Publishing => ("publishing", ""),
            Self::Purging => ("purging", ""),
            Self::Queue(queue) => ("queue", queue),
            Self::Counting(queue) => ("counting", queue),
        };
        fingerprint([schema, kind, subject, ""].join("\0"))
    }
}

/// A number that every host and every release derives alike from `text`.
fn fingerprint(text: impl AsRef<[u8]>) -> i64 {
    Sha256::digest(text)[..8]
        .iter()
        .fold(0, |number, byte| number << 8 | i64::from(*byte))
}
