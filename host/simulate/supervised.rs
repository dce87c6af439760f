//! A policy whose faults are kept for the whole run.

use super::Replay;
use crate::policy::{Fault, Guarded, Interface, Policy, Sandbox};

pub(super) struct Supervised {
    policy: Policy,
    sandbox: Sandbox,
    pub faults: Vec<Fault>,
}

impl Supervised {
    pub fn new(policy: Policy, sandbox: &Sandbox) -> Self {
        Self {
            policy,
            sandbox: sandbox.clone(),
            faults: Vec::new(),
        }
    }

    pub fn interface(&self) -> Interface {
        self.policy.interface()
    }

    /// The policy for one claim or ruling. One that loops would burn all its fuel each time.
    pub fn guard(&self) -> Guarded {
        let trusted = (self.faults.len() < Replay::MAX_FAULTS).then(|| self.policy.clone());
        Guarded::lazy(trusted, &self.sandbox, self.interface())
    }

    pub fn note_faults(&mut self, guarded: &Guarded) {
        self.faults.extend(guarded.take_faults());
    }
}
