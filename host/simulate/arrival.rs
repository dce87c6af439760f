//! One task of a workload.

use std::time::Duration;

use crate::model::{DEFAULT_CLASS, GivenKey, HIGHEST_COST, Invalid, KeyCase, duration, names};

/// A task to simulate. Its times count from the start of the workload.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Arrival {
    pub(super) at: Duration,
    pub(super) run: Duration,
    pub(super) task_type: String,
    pub(super) priority: u8,
    pub(super) weight: u16,
    pub(super) deadline: Option<Duration>,
    pub(super) failures: u32,
    pub(super) cost: u64,
    /// Empty if it has none.
    pub(super) flow: String,
    pub(super) ordered: bool,
    /// Folded, unless [`under`](Self::under) has said otherwise.
    key: Option<String>,
    given_key: Option<GivenKey>,
}

impl Arrival {
    /// The most [`failures`](Self::failures) that one task can have.
    pub const MAX_FAILURES: u32 = 10_000;

    /// A task that is enqueued at `at`, and occupies a worker for `run` each time that it starts.
    pub fn new(at: Duration, run: Duration) -> Self {
        Self {
            at,
            run,
            task_type: "task".into(),
            priority: 5,
            weight: 1,
            deadline: None,
            failures: 0,
            cost: 1,
            flow: String::new(),
            ordered: false,
            key: None,
            given_key: None,
        }
    }

    /// The type that policies see; `task` by default.
    pub fn task_type(self, task_type: impl Into<String>) -> Self {
        Self {
            task_type: task_type.into(),
            ..self
        }
    }

    /// 0 to 9, lower first; 5 by default.
    pub fn priority(self, priority: u8) -> Self {
        Self { priority, ..self }
    }

    /// The tenant. It is trimmed, and lower-cased unless the simulation's
    /// [`key_case`](super::Simulation::key_case) is exact. Blank means none.
    pub fn fairness_key(self, key: impl AsRef<str>) -> Self {
        let given_key = GivenKey::unless_blank(key.as_ref());
        Self { given_key, ..self }.under(KeyCase::Fold)
    }

    pub(super) fn under(self, case: KeyCase) -> Self {
        Self {
            key: self.given_key.as_ref().map(|key| key.under(case)),
            ..self
        }
    }

    /// A part of its key, which takes turns with the others. It is trimmed, and blank means none.
    pub fn flow(self, flow: impl AsRef<str>) -> Self {
        let flow = flow.as_ref().trim_ascii().into();
        Self { flow, ..self }
    }

    /// Whether it starts only when each earlier ordered task of its key and flow is done.
    pub fn ordered(self, ordered: bool) -> Self {
        Self { ordered, ..self }
    }

    /// 1 to 1000; 1 by default.
    pub fn fairness_weight(self, weight: u16) -> Self {
        Self { weight, ..self }
    }

    /// The time from which the task no longer starts, on the same clock as its arrival.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self {
            deadline: Some(deadline),
            ..self
        }
    }

    /// How many executions fail before one succeeds.
    pub fn failures(self, failures: u32) -> Self {
        Self { failures, ..self }
    }

    /// What each execution costs, as a worker would report it; 1 by default.
    pub fn cost(self, cost: u64) -> Self {
        Self {
            cost: cost.min(HIGHEST_COST),
            ..self
        }
    }

    /// Its fairness key, or [`DEFAULT_CLASS`].
    pub fn class(&self) -> &str {
        self.key.as_deref().unwrap_or(DEFAULT_CLASS)
    }

    /// Checks every field, as a simulation does before it starts.
    pub fn validate(&self) -> Result<(), Invalid> {
        duration::check("at", self.at, Duration::ZERO)?;
        duration::check("run", self.run, Duration::ZERO)?;
        if let Some(deadline) = self.deadline {
            duration::check("deadline", deadline, Duration::ZERO)?;
            if deadline < self.at {
                let problem = "is before the arrival; both count from the start of the workload";
                return Err(Invalid::new("deadline", problem));
            }
        }
        names::check_name("type", &self.task_type)?;
        names::check_key("fairness_key", self.class())?;
        if !self.flow.is_empty() {
            names::check_key("flow", &self.flow)?;
        }
        Invalid::check_range("priority", names::PRIORITIES, self.priority)?;
        Invalid::check_range("fairness_weight", names::WEIGHTS, self.weight)?;
        Invalid::check_range("failures", 0..=Self::MAX_FAILURES, self.failures)
    }
}
