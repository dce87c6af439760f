//! What the host keeps for a governor between ticks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Timestamp;

/// A tally names this many error kinds, and counts the rest under "".
const ERROR_KINDS: usize = 8;

/// Something that a key did with one type. With no type, it says only that the key became ready.
#[derive(Debug, Clone, Default)]
pub(crate) struct UsageEntry {
    pub key: String,
    pub task_type: String,
    pub error_kind: String,
    pub started: u32,
    pub done: u32,
    pub failed: u32,
    pub run_us: u64,
    pub cost: u64,
}

/// Usage that a governor has not been shown yet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub started: u32,
    pub done: u32,
    pub failed: BTreeMap<String, u32>,
    pub run_us: u64,
    pub cost: u64,
}

/// One key, one type or the queue, in one governor's book.
#[derive(Debug, Clone)]
pub(crate) struct Account {
    pub tally: Tally,
    /// When it was last shown.
    pub since: Timestamp,
    /// When it last did anything.
    pub active_at: Timestamp,
    /// `None` until it does something again.
    pub show_at: Option<Timestamp>,
    pub memo: Vec<u8>,
}

/// How a key stands when it is shown.
#[derive(Debug, Clone, Default)]
pub(crate) struct KeyFacts {
    pub running: u32,
    pub oldest_ready_at: Option<Timestamp>,
}

impl Tally {
    pub fn add(&mut self, entry: &UsageEntry) {
        self.started = self.started.saturating_add(entry.started);
        self.done = self.done.saturating_add(entry.done);
        self.run_us = self.run_us.saturating_add(entry.run_us);
        self.cost = self.cost.saturating_add(entry.cost);
        if entry.failed > 0 {
            let named = self.failed.keys().filter(|kind| !kind.is_empty()).count();
            let has_room = named < ERROR_KINDS || self.failed.contains_key(&entry.error_kind);
            let kind = if has_room { &entry.error_kind } else { "" };
            let count = self.failed.entry(kind.into()).or_default();
            *count = count.saturating_add(entry.failed);
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
