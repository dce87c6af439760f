//! A time in which all of a key's or a type's executions fail.

use std::ops::Range;
use std::time::Duration;

use super::Arrival;
use crate::model::{GivenKey, KeyCase};

/// Executions that start during it fail. Its times count from the workload's first arrival.
#[derive(Debug, Clone)]
pub struct Outage {
    victim: Victim,
    during: Range<Duration>,
}

#[derive(Debug, Clone)]
enum Victim {
    Key(GivenKey),
    Type(String),
}

impl Outage {
    /// Of one tenant, such as a customer's webhook endpoint.
    pub fn of_key(key: impl AsRef<str>, during: Range<Duration>) -> Self {
        Self {
            victim: Victim::Key(GivenKey::new(key.as_ref())),
            during,
        }
    }

    /// Of one task type, such as a mail provider.
    pub fn of_type(task_type: impl Into<String>, during: Range<Duration>) -> Self {
        Self {
            victim: Victim::Type(task_type.into()),
            during,
        }
    }

    pub(super) fn concerns(&self, task: &Arrival, case: KeyCase) -> bool {
        match &self.victim {
            Victim::Key(key) => key.under(case) == task.class(),
            Victim::Type(task_type) => *task_type == task.task_type,
        }
    }

    pub(super) fn is_on(&self, elapsed: Duration) -> bool {
        self.during.contains(&elapsed)
    }

    pub(super) fn name(&self) -> &str {
        match &self.victim {
            Victim::Key(key) => key.as_str(),
            Victim::Type(task_type) => task_type,
        }
    }
}
