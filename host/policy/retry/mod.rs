//! The `retry` interface: the host shows failed tasks, and the policy says of each when it runs
//! again, or that it is parked. It is asked at the failure, and again when the retry is due.

mod answers;
pub(super) mod samples;
mod types;

use std::slice;

use wasmtime::component::TypedFunc;

pub use types::{Cause, Failure, Schedule, Verdict};

use super::instance::{Exports, Lookup};
use super::interface::StandIn;
use super::{Builtin, Fault, Guarded, Policy, PolicyError};

/// With no window, because a fault must not park a task that the real policy would have kept.
pub(super) const STAND_IN: StandIn = StandIn {
    builtin: Builtin::RetryWindow,
    config: r#"{"window": null}"#,
};

#[derive(Clone, Copy)]
pub(super) struct Functions {
    decide: TypedFunc<(u64, &'static [Failure]), (Vec<Verdict>,)>,
}

impl Functions {
    pub fn find(lookup: &mut Lookup) -> Result<Self, PolicyError> {
        let decide = lookup.func("retry", "decide")?;
        Ok(Self { decide })
    }

    fn of(exports: Exports) -> Option<Self> {
        let Exports::Retry(functions) = exports else {
            return None;
        };
        Some(functions)
    }
}

impl Policy {
    /// One verdict for each failure, in order.
    pub async fn decide(&self, now: u64, failures: &[Failure]) -> Result<Vec<Verdict>, Fault> {
        let func = |exports| Some(Functions::of(exports)?.decide);
        let count = failures.len();
        let check = |verdicts| answers::verdicts(verdicts, count);
        self.call(func, (now, failures), count, check).await
    }
}

impl Guarded {
    /// Each failure's verdict, and whether it is the stand-in's.
    ///
    /// After a fault the policy is asked about each failure alone, while its budget lasts, so that
    /// one which it cannot handle costs the others nothing. That counts as one fault.
    pub async fn decide(
        &self,
        now: u64,
        failures: &[Failure],
    ) -> Result<Vec<(Verdict, bool)>, Fault> {
        if let Some(policy) = self.within_budget()
            && let Some(verdicts) = self.attempt(policy.decide(now, failures)).await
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
        if failures.len() > 1 {
            for (failure, verdict) in failures.iter().zip(&mut verdicts) {
                let Some(policy) = self.within_budget() else {
                    break;
                };
                let alone = policy.decide(now, slice::from_ref(failure));
                if let Ok(mut own) = self.charge(alone).await {
                    *verdict = (own.remove(0), false);
                }
            }
        }
        Ok(verdicts)
    }
}
