//! What the engine tells operators.

use std::ops::AddAssign;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::Timestamp;

/// What one pass of the retry scan did with the retries that it visited.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ScanReport {
    /// Retries selected and stamped: the sum of the other four.
    pub visited: u32,
    /// Made ready again.
    pub offered: u32,
    /// Put off, by the gate or the policy.
    pub deferred: u32,
    /// Parked.
    pub parked: u32,
    /// Left for a later pass: locked, changed meanwhile, or failed to settle.
    pub skipped: u32,
}

impl AddAssign for ScanReport {
    fn add_assign(&mut self, other: Self) {
        self.visited += other.visited;
        self.offered += other.offered;
        self.deferred += other.deferred;
        self.parked += other.parked;
        self.skipped += other.skipped;
    }
}

/// The tasks of one fairness key in one priority tier of one queue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ClassStatus {
    /// The queue.
    pub queue: String,
    /// The tier.
    pub priority: u8,
    /// The key; `__default__` for tasks without one.
    pub fairness_key: String,
    /// Tasks whose time has come.
    pub ready: u64,
    /// Tasks that are leased.
    pub running: u64,
    /// Executions that are running, or that ended in the last five minutes.
    pub dispatched: u64,
    /// How long the oldest ready task has waited, in seconds.
    pub oldest_wait_s: Option<f64>,
    /// Each governor that limits the key, one of its types or the queue, with its reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub governed: Option<String>,
}

/// The live tasks of one queue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct QueueStatus {
    /// The queue.
    pub queue: String,
    /// Whether the whole queue is paused.
    pub paused: bool,
    /// Ready tasks whose time has come.
    pub ready: u64,
    /// Ready tasks whose time has not come.
    pub delayed: u64,
    /// Tasks that are leased.
    pub running: u64,
    /// Tasks that wait for a retry.
    pub retry_wait: u64,
    /// Tasks that are parked.
    pub parked: u64,
    /// How long the oldest ready task has waited, in seconds.
    pub oldest_wait_s: Option<f64>,
}

/// One difference between the deployment and what [`Engine::apply`](crate::Engine::apply) was given.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Change {
    /// `policy`, `key`, `setting`, `limit` or `schedule`.
    pub kind: &'static str,
    /// The queue; none for the whole deployment.
    pub queue: Option<String>,
    /// The slot, the key, the type, or the name of the setting or schedule.
    pub name: String,
    /// What was there.
    pub from: Option<String>,
    /// What takes its place.
    pub to: Option<String>,
}

impl Change {
    const KINDS: &[&str] = &["policy", "key", "setting", "limit", "schedule"];
}

// A derived one could read `kind` only from input that lives for ever.
impl<'de> Deserialize<'de> for Change {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Owned {
            kind: String,
            queue: Option<String>,
            name: String,
            from: Option<String>,
            to: Option<String>,
        }
        let change = Owned::deserialize(deserializer)?;
        let kind = Self::KINDS.iter().find(|kind| **kind == change.kind);
        Ok(Self {
            kind: kind.ok_or_else(|| de::Error::unknown_variant(&change.kind, Self::KINDS))?,
            queue: change.queue,
            name: change.name,
            from: change.from,
            to: change.to,
        })
    }
}

/// One finding of [`Engine::doctor`](crate::Engine::doctor).
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was checked.
    pub check: &'static str,
    /// How it stands.
    pub status: Health,
    /// What was found, and what to do about it.
    pub detail: String,
}

impl Check {
    pub(crate) fn new(check: &'static str, status: Health, detail: impl Into<String>) -> Self {
        Self {
            check,
            status,
            detail: detail.into(),
        }
    }
}

/// How a [`Check`] stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// As it should be.
    Ok,
    /// Tasks flow, but more slowly than they could.
    Warning,
    /// Something does not work.
    Failed,
}

/// A completed task as a line of a workload.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TaskRecord {
    /// The task.
    pub id: i64,
    /// Its type.
    pub task_type: String,
    /// Its tier.
    pub priority: u8,
    /// Its tenant.
    pub fairness_key: Option<String>,
    /// Its weight.
    pub fairness_weight: u16,
    /// When it first became claimable; for a task that was retried, when it was enqueued.
    pub arrived_at: Timestamp,
    /// Its deadline.
    pub deadline: Option<Timestamp>,
    /// When its last execution was claimed.
    pub started_at: Timestamp,
    /// When it was completed.
    pub finished_at: Timestamp,
    /// Executions that failed before the last.
    pub failures: u32,
    /// What its worker said that the last execution cost.
    pub cost: Option<u64>,
    /// Its part of its key.
    pub flow: Option<String>,
    /// Whether it kept its flow's order.
    pub ordered: bool,
}
