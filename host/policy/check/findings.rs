//! What a check found.

use std::fmt;

use serde::Serialize;

use super::Input;
use crate::policy::{Fault, Usage};

/// What a check found. The policy has passed if it has no `faults`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// What calls cost, from the smallest input to the largest.
    pub sizes: Vec<Cost>,
    /// At most one of each kind.
    pub faults: Vec<Finding>,
    /// The bytes that an instance may use.
    pub memory_limit: usize,
    /// The keys that it left waiting under a steady backlog.
    pub starved: Vec<String>,
    /// What may go wrong in production, though it broke no rule.
    pub warnings: Vec<String>,
}

/// The dearest of the good answers to inputs of one size.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The candidates, classes, failures or keys in each input.
    pub items: usize,
    /// How many such inputs were answered.
    pub inputs: usize,
    /// The fuel of the call that came nearest to its limit.
    pub fuel: u64,
    /// That call's limit.
    pub fuel_limit: u64,
    /// The most memory that an instance had after a call.
    pub memory_bytes: usize,
}

/// A call that faulted, or that got different answers.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// A [`Fault::kind`], or `non-determinism`.
    pub kind: &'static str,
    /// The function and the size of its input, as in `order (candidates: 3)`.
    pub call: String,
    /// What went wrong.
    pub message: String,
    /// The smallest input found that shows it; `None` if the function takes only a number, or if the
    /// fault came in a simulation.
    pub input: Option<Input>,
}

impl Findings {
    pub(super) fn new(memory_limit: usize) -> Self {
        Self {
            sizes: Vec::new(),
            faults: Vec::new(),
            memory_limit,
            starved: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn with_warnings(mut self) -> Self {
        let sizes = || self.sizes.iter();
        if sizes().any(|size| size.fuel > size.fuel_limit / 2) {
            self.warnings
                .push("a call used over half of its fuel".into());
        }
        if sizes().any(|size| size.memory_bytes > self.memory_limit / 2) {
            self.warnings
                .push("an instance used over half of its memory".into());
        }
        self
    }
}

impl Cost {
    pub(super) fn include(&mut self, usage: Usage) {
        let share = |fuel, limit: u64| fuel as f64 / limit.max(1) as f64;
        if share(usage.fuel, usage.fuel_limit) >= share(self.fuel, self.fuel_limit) {
            (self.fuel, self.fuel_limit) = (usage.fuel, usage.fuel_limit);
        }
        self.memory_bytes = self.memory_bytes.max(usage.memory_bytes);
        self.inputs += 1;
    }
}

impl Finding {
    /// Boxed, because it travels as an error and holds a whole input.
    pub(super) fn new(kind: &'static str, message: String, input: Input) -> Box<Self> {
        Box::new(Self {
            kind,
            call: input.call(),
            message,
            input: Some(input),
        })
    }

    pub(super) fn of_fault(fault: &Fault, input: Input) -> Box<Self> {
        Self::new(fault.kind(), fault.to_string(), input)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in {}, {}", self.call, self.message)
    }
}
