//! What becomes of failed tasks, and of those that time has overtaken.
//!
//! When an execution fails or its lease expires, the queue's retry policy gives a verdict: wait
//! until some time, or park. A [`Decider`] is one transaction in which policies are asked. A waiting
//! task has a row in `retries`. The scan visits those rows that are due or expired, asks the policy
//! again and then the hosting server's gate, and makes the task ready, defers it or parks it.

mod decider;
mod expiry;
mod gate;
pub(crate) mod ruling;
mod scan;

pub(crate) use decider::Decider;
pub(crate) use expiry::{DEADLINE_PASSED, ExpiryRound, LEASE_EXPIRED};
pub(crate) use gate::Gate;
pub use gate::GateDecision;

use crate::Result;
use crate::deploy::Deployment;
use crate::model::{ScanReport, Settings};
use crate::store::Store;

/// This layer's view of a host.
#[derive(Clone, Copy)]
pub(crate) struct Retries<'a> {
    pub store: &'a Store,
    pub deployment: &'a Deployment,
    pub settings: &'a Settings,
    pub gate: Option<&'a Gate>,
}

/// What a pass did, and whether another at once would find new work.
pub(crate) struct Pass {
    pub report: ScanReport,
    pub more: bool,
}

/// Has `work` do `ids` in one transaction. If that fails, each gets one of its own, so that one item's
/// failure touches no other. Only the loss of the database ends the attempt.
async fn together_or_singly<T, F: Future<Output = Result<T>>>(
    ids: &[i64],
    work: impl Fn(Vec<i64>) -> F,
) -> Result<Vec<T>> {
    if ids.len() > 1 {
        match work(ids.to_vec()).await {
            Err(error) if !error.is_transient() => {
                tracing::debug!(%error, "a batch failed; trying its tasks one by one")
            }
            together => return together.map(|result| vec![result]),
        }
    }
    let mut results = Vec::new();
    for &id in ids {
        match work(vec![id]).await {
            Ok(one) => results.push(one),
            Err(error) => {
                tracing::warn!(task = id, %error, "cannot process a task; a later pass will try again")
            }
        }
    }
    Ok(results)
}
