//! The fallback rule: what a policy fails to decide, the built-in of the same interface decides.
//!
//! Each interface's module adds its own calls to [`Guarded`].

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Fault, Interface, Policy, Sandbox};

/// A policy with a [stand-in](Sandbox::stand_in) behind it.
///
/// Make one for each claim: after a fault in an ordering or sharing call, it asks only the
/// stand-in, so a claim pays for a broken policy once. Its calls fail only if the stand-in does.
/// Clones share that state.
#[derive(Clone, Debug)]
pub struct Guarded {
    pub(super) policy: Option<Policy>,
    sandbox: Sandbox,
    interface: Interface,
    record: Arc<Mutex<Record>>,
}

#[derive(Debug, Default)]
struct Record {
    faults: Vec<Fault>,
    ever_faulted: bool,
}

impl Guarded {
    /// Guards `policy`; with `None`, the stand-in decides everything. It is loaded at first need.
    pub fn lazy(policy: Option<Policy>, sandbox: &Sandbox, interface: Interface) -> Self {
        Self {
            policy,
            sandbox: sandbox.clone(),
            interface,
            record: Arc::default(),
        }
    }

    /// The interface whose calls it answers.
    pub fn interface(&self) -> Interface {
        self.interface
    }

    /// Hands over the policy's faults since the last time.
    pub fn take_faults(&self) -> Vec<Fault> {
        mem::take(&mut self.record().faults)
    }

    /// Whether the policy is missing or has faulted.
    pub fn stood_in(&self) -> bool {
        self.trusted().is_none()
    }

    pub(super) fn trusted(&self) -> Option<&Policy> {
        self.policy.as_ref().filter(|_| !self.record().ever_faulted)
    }

    pub(super) fn note<T>(&self, answer: Result<T, Fault>) -> Option<T> {
        let keep = |fault| {
            let mut record = self.record();
            record.faults.push(fault);
            record.ever_faulted = true;
        };
        answer.map_err(keep).ok()
    }

    pub(super) async fn stand_in(&self) -> Result<Policy, Fault> {
        let loaded = Box::pin(self.sandbox.stand_in(self.interface)).await;
        loaded.map_err(|error| Fault::Unavailable(error.to_string()))
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
