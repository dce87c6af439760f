//! The records of `wit/governor/governor.wit`, frozen with it. That file says more about each.

use serde::Serialize;
use wasmtime::component::{ComponentType, Lift, Lower};

/// What a queue's keys and types have done, for a governor to rule on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct Tick {
    /// The time on the database's clock.
    pub now: u64,
    /// The governor's only source of chance.
    pub seed: u64,
    /// The queue's name.
    pub queue: String,
    /// Of the whole queue.
    pub usage: Usage,
    /// The priorities that have a ready task, most urgent first.
    pub tiers: Vec<Tier>,
    /// The keys to rule on.
    pub keys: Vec<Key>,
    /// The types to rule on.
    #[component(name = "task-types")]
    pub task_types: Vec<TaskType>,
    /// As the last decision left it.
    pub memo: Vec<u8>,
}

/// What a key, a type or a queue did since it was last shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct Usage {
    /// When the counting began.
    pub since: u64,
    /// Executions that began.
    pub started: u32,
    /// Those that succeeded.
    pub done: u32,
    /// Those that failed, by the worker's label.
    pub failed: Vec<Failures>,
    /// The time from claim to outcome, summed over those that ended.
    #[component(name = "run-us")]
    pub run_us: u64,
    /// The sum of their costs. An outcome without one counts as 1.
    pub cost: u64,
    /// Leased tasks, now.
    pub running: u32,
}

/// Failures that share a label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct Failures {
    /// The worker's error kind; `lease-expired` for a lease that ran out.
    pub kind: String,
    /// How many.
    pub count: u32,
}

/// One fairness key, over all its priorities.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct Key {
    /// `__default__` for tasks without a key.
    pub name: String,
    /// The operator's JSON for this key; empty when there is none.
    pub attributes: String,
    /// What it did.
    pub usage: Usage,
    /// When its longest-waiting task became ready.
    #[component(name = "oldest-ready-at")]
    pub oldest_ready_at: Option<u64>,
    /// As its last ruling left it.
    pub memo: Vec<u8>,
}

/// One task type, over all keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct TaskType {
    /// The type.
    pub name: String,
    /// What it did.
    pub usage: Usage,
    /// As its last ruling left it.
    pub memo: Vec<u8>,
}

/// A priority that has a ready task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ComponentType, Lower)]
#[component(record)]
pub struct Tier {
    /// 0 to 9; lower is more urgent.
    pub priority: u8,
    /// When its longest-waiting task became ready.
    #[component(name = "oldest-ready-at")]
    pub oldest_ready_at: u64,
}

/// A governor's answer to a [`Tick`].
#[derive(Clone, Debug, PartialEq, Serialize, ComponentType, Lift)]
#[component(record)]
pub struct Decision {
    /// One for each of [`Tick::keys`].
    pub keys: Vec<Ruling>,
    /// One for each of [`Tick::task_types`].
    #[component(name = "task-types")]
    pub task_types: Vec<TypeRuling>,
    /// For each key that has no ruling.
    pub unruled: Limits,
    /// For all keys together.
    pub queue: Limits,
    /// The starts that less urgent tiers keep.
    pub reserves: Vec<Reserve>,
    /// When to make a tick even if nothing happens.
    #[component(name = "review-at")]
    pub review_at: u64,
    /// At most 64 KiB.
    pub memo: Vec<u8>,
}

/// What applies to one key until its next ruling.
#[derive(Clone, Debug, PartialEq, Serialize, ComponentType, Lift)]
#[component(record)]
pub struct Ruling {
    /// Multiplies the key's strides; 2^-16 to 2^16.
    pub price: f32,
    /// What the key may start.
    pub limits: Limits,
    /// When to show the key even if it does nothing.
    #[component(name = "review-at")]
    pub review_at: u64,
    /// At most 256 bytes.
    pub memo: Vec<u8>,
}

/// What applies to one type until its next ruling.
#[derive(Clone, Debug, PartialEq, Serialize, ComponentType, Lift)]
#[component(record)]
pub struct TypeRuling {
    /// What the type may start.
    pub limits: Limits,
    /// When to show the type even if it does nothing.
    #[component(name = "review-at")]
    pub review_at: u64,
    /// At most 256 bytes.
    pub memo: Vec<u8>,
}

/// Limits that claims keep exactly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ComponentType, Lift)]
#[component(record)]
pub struct Limits {
    /// The most leased tasks.
    #[component(name = "max-running")]
    pub max_running: Option<u32>,
    /// The most starts until these limits are replaced.
    #[component(name = "max-starts")]
    pub max_starts: Option<u32>,
    /// What `task why` says of a task that they hold.
    pub reason: String,
}

/// A part of the queue's starts that a tier gets while it has work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ComponentType, Lift)]
#[component(record)]
pub struct Reserve {
    /// The tier.
    pub priority: u8,
    /// Its starts in every thousand.
    #[component(name = "per-thousand")]
    pub per_thousand: u16,
}

impl Limits {
    /// Whether either limit is set.
    pub(crate) fn are_set(&self) -> bool {
        self.max_running.is_some() || self.max_starts.is_some()
    }
}
