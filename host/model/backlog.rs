//! What a claim reads and writes, whether the tasks are in Postgres or in the simulator.

use serde::Serialize;

use super::Timestamp;

/// A place in a queue's order: by priority, then availability, then id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub priority: u8,
    pub available_at: Timestamp,
    pub id: i64,
}

impl Position {
    /// Before every task.
    pub const FIRST: Self = Self {
        priority: 0,
        available_at: Timestamp::MIN_UTC,
        id: 0,
    };

    /// The first place after this one.
    pub fn next(self) -> Self {
        Self {
            id: self.id + 1,
            ..self
        }
    }
}

/// A ready task, as far as a claim needs to know it.
#[derive(Debug, Clone)]
pub(crate) struct Ready {
    pub position: Position,
    pub key: String,
    pub task_type: String,
    /// Empty if it has none.
    pub flow: String,
    pub weight: u16,
    pub attempts: u32,
    pub deadline: Option<Timestamp>,
    /// Whether the worker has every capability that the task requires.
    pub capable: bool,
}

/// One fairness key in one priority tier.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ClassId {
    pub priority: u8,
    pub key: String,
}

/// A class that may have work for this worker.
#[derive(Debug, Clone)]
pub(crate) struct Class {
    pub id: ClassId,
    pub pass: i64,
    /// Whether it has yet to be served since it woke.
    pub is_young: bool,
    pub last_stride: Option<u64>,
    pub mean_run_us: Option<f64>,
    pub failure_rate: f64,
    pub running: u32,
    /// When its oldest task for this worker became available, and that task's weight.
    /// `None` when its cursors were out of date and it has no such task.
    pub head: Option<(Timestamp, u16)>,
}

/// Which of a queue's classes a round is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Among {
    All,
    Tier(u8),
    /// Those of a tier that had been served since they woke, as of the last fold. If there are none,
    /// the one that woke earliest.
    Established(u8),
}

/// One of a class's next tasks.
#[derive(Debug, Clone)]
pub(crate) struct Head {
    pub position: Position,
    /// Its type, if that has a limit.
    pub limited_type: Option<String>,
    pub flow: String,
}

/// A request for a class's next tasks that this worker can take.
#[derive(Debug, Clone)]
pub(crate) struct Want<'a> {
    pub class: &'a ClassId,
    /// The last one that this claim has tried.
    pub after: Option<Position>,
    pub limit: u32,
}

/// What a class owes after a round.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Charge {
    pub pass: i64,
    pub turn: i64,
    pub stride: u64,
    pub weight: u16,
    pub task_weight: u16,
}

/// A queue's part of the stride state.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Tiers {
    /// By priority.
    pub virtual_times: [i64; 10],
    /// Counts wakings and services, to break ties between equal passes.
    pub turns: i64,
    /// How far the starts of young classes have run ahead of what established ones allow them.
    pub young_starts: i32,
    /// By priority, the starts that its reserve has earned, in thousandths.
    pub reserved: [i32; 10],
    /// The starts that must come before the watchdog may take another slot from the policy.
    pub rescue_pause: i32,
}

/// The share of its old value that a class's mean run time and failure rate keep at each outcome.
/// `fold_reports.sql` has the same number.
pub(crate) const SMOOTHING: f64 = 0.8;

/// A failure rate halves each minute, so that a key which a policy shuns for it is tried again.
/// `lookups.sql` has the same rule.
pub(crate) fn faded(rate: f64, rated_at: Timestamp, now: Timestamp) -> f64 {
    let minutes = (now - rated_at).as_seconds_f64().max(0.0) / 60.0;
    rate * 0.5_f64.powf(minutes.min(100.0))
}
