//! The records of the `sharing` interface in `wit/policy.wit`, frozen with it.

use serde::Serialize;
use wasmtime::component::{ComponentType, Lift, Lower};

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
