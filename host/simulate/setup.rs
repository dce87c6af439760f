//! One side of a comparison.

use crate::policy::Policy;

/// A fairness policy, and any governors beside it, for [`Simulation::compare_setups`](super::Simulation::compare_setups).
#[derive(Debug, Clone)]
#[must_use]
pub struct Setup {
    pub(super) label: String,
    pub(super) fairness: Policy,
    pub(super) governors: Vec<Policy>,
}

impl Setup {
    /// `label` is what tables and charts call it.
    pub fn new(label: impl Into<String>, fairness: Policy) -> Self {
        Self {
            label: label.into(),
            fairness,
            governors: Vec::new(),
        }
    }

    /// Adds a governor.
    pub fn governor(mut self, governor: Policy) -> Self {
        self.governors.push(governor);
        self
    }
}
