//! Advisory locks.

use sha2::{Digest, Sha256};
use sqlx::Row;

use super::{Result, Store, Tx, sql};

/// A transaction-level advisory lock, private to one schema.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Lock<'a> {
    Migration,
    Publishing,
    Purging,
    /// Every change to a row of `batches`.
    Batches,
    Queue(&'a str),
    /// The recount of a queue's running tasks.
    Counting(&'a str),
    /// A tick of a queue's governors.
    Governing(&'a str),
    /// The watchdog's notes on a queue.
    Watching(&'a str),
}

impl Store {
    /// Begins a transaction that holds `lock`, unless another holds it.
    pub async fn try_begin_with(&self, lock: Lock<'_>) -> Result<Option<Tx<'static>>> {
        let mut tx = self.begin().await?;
        let query = sql!("locks/try").bind("key", lock.key(self.schema()));
        if tx.one(query).await?.try_get("locked")? {
            return Ok(Some(tx));
        }
        tx.commit().await.map(|()| None)
    }
}

impl Lock<'_> {
    pub(super) fn key(self, schema: &str) -> i64 {
        let (kind, subject) = match self {
            Self::Migration => ("migration", ""),
            Self::Publishing => ("publishing", ""),
            Self::Purging => ("purging", ""),
            Self::Batches => ("batches", ""),
            Self::Queue(queue) => ("queue", queue),
            Self::Counting(queue) => ("counting", queue),
            Self::Governing(queue) => ("governing", queue),
            Self::Watching(queue) => ("watching", queue),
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
