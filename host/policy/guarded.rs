//! The fallback rule: what a policy fails to decide, the built-in of the same interface decides.
//!
//! Each interface's module adds its own calls to [`Guarded`].

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::{Fault, Interface, Policy, Sandbox};
use crate::locking::lock;

/// A policy with a [stand-in](Sandbox::stand_in) behind it.
///
/// Make one for each claim: after a fault in an ordering or sharing call, it asks only the
/// stand-in, so a claim pays for a broken policy once. Its calls fail only if the stand-in does.
/// All the policy's calls draw on one [budget](super::SandboxLimits::operation_time) of time, and
/// needing more is a fault. Clones share that state.
#[derive(Clone, Debug)]
pub struct Guarded {
    policy: Option<Policy>,
    sandbox: Sandbox,
    interface: Interface,
    record: Arc<Mutex<Record>>,
}

#[derive(Default)]
struct Record {
    faults: Vec<Fault>,
    ever_faulted: bool,
    time_spent: Duration,
    untaken_faults_go_to: Option<Box<dyn FnOnce(Vec<Fault>) + Send>>,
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

    /// Calls `report` with the faults that nobody has taken when the last clone is dropped, if
    /// there are any. So they are not lost with an operation that fails or is cancelled.
    pub(crate) fn on_untaken_faults(
        self,
        report: impl FnOnce(Vec<Fault>) + Send + 'static,
    ) -> Self {
        self.record().untaken_faults_go_to = Some(Box::new(report));
        self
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
        self.policy.is_none() || self.record().ever_faulted
    }

    /// The policy, unless it has spent its budget.
    pub(super) fn within_budget(&self) -> Option<&Policy> {
        let policy = self.policy.as_ref()?;
        let mut record = self.record();
        if record.time_spent <= self.sandbox.limits().operation_time {
            return Some(policy);
        }
        if !record.ever_faulted {
            record.add(Fault::OutOfTime);
        }
        None
    }

    /// The policy, unless it has spent its budget or faulted.
    pub(super) fn trusted(&self) -> Option<&Policy> {
        self.within_budget().filter(|_| !self.record().ever_faulted)
    }

    /// Waits for a call to the policy, and keeps its fault if it has one.
    pub(super) async fn attempt<T>(
        &self,
        call: impl Future<Output = Result<T, Fault>>,
    ) -> Option<T> {
        let answer = self.charge(call).await;
        answer.map_err(|fault| self.record().add(fault)).ok()
    }

    /// Waits for a call to the policy, and takes its time out of the budget.
    pub(super) async fn charge<T>(&self, call: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let answer = call.await;
        self.record().time_spent += started.elapsed();
        answer
    }

    pub(super) async fn stand_in(&self) -> Result<Policy, Fault> {
        let loaded = Box::pin(self.sandbox.stand_in(self.interface)).await;
        loaded.map_err(|error| Fault::Unavailable(error.to_string()))
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        lock(&self.record)
    }
}

impl Record {
    fn add(&mut self, fault: Fault) {
        self.faults.push(fault);
        self.ever_faulted = true;
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if let Some(report) = self.untaken_faults_go_to.take()
            && !self.faults.is_empty()
        {
            report(mem::take(&mut self.faults));
        }
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("faults", &self.faults)
            .field("time_spent", &self.time_spent)
            .finish_non_exhaustive()
    }
}
