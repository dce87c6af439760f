//! The fallback rule: what a policy fails to decide, the built-in of the same interface decides.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, slice};

use super::{Batch, Failure, Fault, Grant, Interface, Policy, Round, Sandbox, Verdict, Window};

/// A policy with a [stand-in](Sandbox::stand_in) behind it.
///
/// Make one for each claim: after a fault in an ordering or sharing call, it asks only the
/// stand-in, so a claim pays for a broken policy once. Its calls fail only if the stand-in does.
/// Clones share that state.
#[derive(Clone, Debug)]
pub struct Guarded {
    policy: Option<Policy>,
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

    /// See [`Policy::window_for`].
    pub async fn window_for(&self, slots: u32) -> Result<Window, Fault> {
        if let Some(policy) = self.trusted()
            && let Some(window) = self.note(policy.window_for(slots).await)
        {
            return Ok(window);
        }
        self.stand_in().await?.window_for(slots).await
    }

    /// See [`Policy::order`].
    pub async fn order(&self, batch: &Batch) -> Result<Vec<u32>, Fault> {
        if let Some(policy) = self.trusted()
            && let Some(order) = self.note(policy.order(batch).await)
        {
            return Ok(order);
        }
        self.stand_in().await?.order(batch).await
    }

    /// See [`Policy::breadth`].
    pub async fn breadth(&self, slots: u32) -> Result<u32, Fault> {
        if let Some(policy) = self.trusted()
            && let Some(breadth) = self.note(policy.breadth(slots).await)
        {
            return Ok(breadth);
        }
        self.stand_in().await?.breadth(slots).await
    }

    /// See [`Policy::share`]. `last_strides` has each shown class's last stride, if any. The
    /// stand-in's grants reuse it, because the policy may count passes in units of its own.
    pub async fn share(
        &self,
        round: &Round,
        last_strides: &[Option<u64>],
    ) -> Result<Vec<Grant>, Fault> {
        if let Some(policy) = self.trusted()
            && let Some(grants) = self.note(policy.share(round).await)
        {
            return Ok(grants);
        }
        let mut grants = self.stand_in().await?.share(round).await?;
        for grant in &mut grants {
            if let Some(&Some(stride)) = last_strides.get(grant.class as usize) {
                grant.stride = stride;
            }
        }
        Ok(grants)
    }

    /// Each failure's verdict, and whether it is the stand-in's.
    ///
    /// After a fault the policy is asked about each failure alone, so that one which it cannot
    /// handle costs the others nothing. That counts as one fault.
    pub async fn decide(
        &self,
        now: u64,
        failures: &[Failure],
    ) -> Result<Vec<(Verdict, bool)>, Fault> {
        if let Some(policy) = &self.policy
            && let Some(verdicts) = self.note(policy.decide(now, failures).await)
        {
            return Ok(verdicts
                .into_iter()
                .map(|verdict| (verdict, false))
                .collect());
        }
        let fallbacks = self.stand_in().await?.decide(now, failures).await?;
        let mut verdicts: Vec<_> = fallbacks
            .into_iter()
            .map(|verdict| (verdict, true))
            .collect();
        if let Some(policy) = &self.policy
            && failures.len() > 1
        {
            for (failure, verdict) in failures.iter().zip(&mut verdicts) {
                if let Ok(mut own) = policy.decide(now, slice::from_ref(failure)).await {
                    *verdict = (own.remove(0), false);
                }
            }
        }
        Ok(verdicts)
    }

    fn trusted(&self) -> Option<&Policy> {
        self.policy.as_ref().filter(|_| !self.record().ever_faulted)
    }

    fn note<T>(&self, answer: Result<T, Fault>) -> Option<T> {
        let keep = |fault| {
            let mut record = self.record();
            record.faults.push(fault);
            record.ever_faulted = true;
        };
        answer.map_err(keep).ok()
    }

    async fn stand_in(&self) -> Result<Policy, Fault> {
        let loaded = Box::pin(self.sandbox.stand_in(self.interface)).await;
        loaded.map_err(|error| Fault::Unavailable(error.to_string()))
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
