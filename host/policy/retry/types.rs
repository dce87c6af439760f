//! The records of the `retry` interface in `wit/policy.wit`, frozen with it.

use serde::Serialize;
use wasmtime::component::{ComponentType, Lift, Lower};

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
