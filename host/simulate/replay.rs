//! What a simulation found.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::StallCause;
use crate::policy::Fault;

/// Everything that happened in one run. Tasks are named by their index in the workload.
///
/// A task that is neither done nor parked was held by a pause or a governor until the end.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replay {
    /// Every execution, in start order.
    pub executions: Vec<Execution>,
    /// The tasks that were parked, each with the reason.
    pub parked: BTreeMap<usize, String>,
    /// The fairness policy's faults. A built-in policy made each of those decisions.
    pub fairness_faults: Vec<Fault>,
    /// The retry policy's faults.
    pub retry_faults: Vec<Fault>,
    /// The governors' faults. Each of those ticks changed nothing.
    pub governor_faults: Vec<Fault>,
    /// The keys for which the watchdog had to step in, each with the latest cause.
    pub starved: BTreeMap<String, StallCause>,
}

impl Replay {
    /// After this many faults a policy is asked no more, and the built-in decides the rest.
    pub const MAX_FAULTS: usize = 20;
}

/// One stay of a task on a worker.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Execution {
    /// The task's index in the workload.
    pub task: usize,
    /// 1 for the task's first execution.
    pub attempt: u32,
    /// When the task arrived, or when its retry came due.
    pub ready_at: Duration,
    /// When a worker claimed it.
    pub started_at: Duration,
    /// When the worker was free again.
    pub finished_at: Duration,
    /// Whether it ended in a failure.
    pub failed: bool,
    /// What it cost.
    pub cost: u64,
}
