//! The records of the `ordering` interface in `wit/policy.wit`, frozen with it.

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
