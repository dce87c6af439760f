//! The records of `wit/policy.wit`, frozen with it. Times are Unix milliseconds.
//!
//! They are written out, not generated, so that a call copies them straight into the guest and the
//! public API still has its own names and documentation.

use serde::Serialize;
use wasmtime::component::{ComponentType, Lift, Lower};

/// The oldest ready tasks of a queue, for an ordering policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct Batch {
    /// The time on the database's clock.
    pub now: u64,
    /// The policy's only source of chance.
    pub seed: u64,
    /// The queue's name.
    pub queue: String,
    /// The classes that the candidates refer to.
    pub classes: Vec<BatchClass>,
    /// The task types that the candidates refer to.
    #[component(name = "task-types")]
    pub task_types: Vec<String>,
    /// By priority, then availability, then id.
    pub candidates: Vec<Candidate>,
}

/// The tasks in a [`Batch`] that share a fairness key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct BatchClass {
    /// `__default__` for tasks without a key.
    pub key: String,
    /// The operator's JSON for this key; empty when there is none.
    pub attributes: String,
}

/// A ready task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct Candidate {
    /// Index into [`Batch::classes`].
    pub class: u32,
    /// Index into [`Batch::task_types`].
    #[component(name = "task-type")]
    pub task_type: u32,
    /// 0 to 9; lower is more urgent.
    pub priority: u8,
    /// 1 to 1000.
    pub weight: u16,
    /// Attempts made so far.
    pub attempts: u32,
    /// When the task became available.
    #[component(name = "ready-at")]
    pub ready_at: u64,
    /// When the task stops being worth starting.
    pub deadline: Option<u64>,
}

/// How the host reads candidates for one claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ComponentType, Lift)]
#[component(record)]
pub struct Window {
    /// Candidates per batch.
    pub size: u32,
    /// Batches that one claim may try; `None` means until the queue ends.
    #[component(name = "max-batches")]
    pub max_batches: Option<u32>,
}

/// The least-served classes of one priority tier, for a sharing policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct Round {
    /// The time on the database's clock.
    pub now: u64,
    /// The policy's only source of chance.
    pub seed: u64,
    /// The queue's name.
    pub queue: String,
    /// The tier.
    pub priority: u8,
    /// The tasks that the claim still wants.
    pub slots: u32,
    /// By pass, lowest first.
    pub classes: Vec<RoundClass>,
}

/// The ready tasks in a [`Round`]'s tier that share a fairness key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct RoundClass {
    /// `__default__` for tasks without a key.
    pub key: String,
    /// The operator's JSON for this key; empty when there is none.
    pub attributes: String,
    /// The operator's override, else the weight of the class's oldest ready task.
    pub weight: u16,
    /// Service received so far, above the tier's virtual time. Lower is less served.
    pub pass: u64,
    /// The most tasks that the class's cap and rate allow now.
    pub room: u32,
    /// The key's leased tasks.
    pub running: u32,
    /// When the oldest ready task became available.
    #[component(name = "oldest-ready-at")]
    pub oldest_ready_at: u64,
    /// Recent mean time from claim to outcome; `None` before the first outcome.
    #[component(name = "mean-run-us")]
    pub mean_run_us: Option<u64>,
    /// Recent share of outcomes that were failures, 0 to 1.
    #[component(name = "failure-rate")]
    pub failure_rate: f32,
}

/// One class's part of a [`Round`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ComponentType, Lift)]
#[component(record)]
pub struct Grant {
    /// Index into [`Round::classes`].
    pub class: u32,
    /// How many of its tasks to lease.
    pub tasks: u32,
    /// Added to the class's pass for each task leased; 1 to 2^44.
    pub stride: u64,
}

/// Why an attempt ended badly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ComponentType, Lower)]
#[component(enum)]
#[serde(rename_all = "kebab-case")]
#[repr(u8)]
pub enum Cause {
    /// The worker reported an error.
    #[default]
    #[component(name = "failed")]
    Failed,
    /// The worker gave up on a task that ran too long.
    #[component(name = "timed-out")]
    TimedOut,
    /// The worker fell silent.
    #[component(name = "lease-expired")]
    LeaseExpired,
}

/// A failed task, for a retry policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct Failure {
    /// The queue's name.
    pub queue: String,
    /// The task's type.
    #[component(name = "task-type")]
    pub task_type: String,
    /// `__default__` for a task without a key.
    pub key: String,
    /// The operator's JSON for this key; empty when there is none.
    pub attributes: String,
    /// 0 to 9; lower is more urgent.
    pub priority: u8,
    /// Attempts made so far, this one included.
    pub attempts: u32,
    /// Why the last attempt ended.
    pub cause: Cause,
    /// The worker's short label for the error; may be empty.
    #[component(name = "error-kind")]
    pub error_kind: String,
    /// The delay that the worker asked for.
    #[component(name = "retry-after-ms")]
    pub retry_after_ms: Option<u64>,
    /// When the task was enqueued.
    #[component(name = "enqueued-at")]
    pub enqueued_at: u64,
    /// When its first attempt failed.
    #[component(name = "first-failed-at")]
    pub first_failed_at: u64,
    /// When its last attempt failed.
    #[component(name = "last-failed-at")]
    pub last_failed_at: u64,
    /// When the task stops being worth starting.
    pub deadline: Option<u64>,
    /// Fixed for one attempt of one task, so that jitter repeats when the host asks again.
    pub seed: u64,
}

/// When a failed task runs again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ComponentType, Lift)]
#[component(record)]
pub struct Schedule {
    /// When to offer it to workers.
    #[component(name = "retry-at")]
    pub retry_at: u64,
    /// When to ask the policy again, even if `retry_at` is later.
    #[component(name = "expires-at")]
    pub expires_at: Option<u64>,
}

/// What becomes of a failed task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ComponentType, Lift)]
#[component(variant)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// It runs again.
    #[component(name = "retry")]
    Retry(Schedule),
    /// It stops, for this reason. The text is the policy's own: clean it before storing it.
    #[component(name = "park")]
    Park(String),
}
