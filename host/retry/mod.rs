//! What follows a claim: outcomes, expired leases and deadlines, and the retry scan.

mod expiry;
mod gate;
mod hearing;
mod outcomes;
pub(crate) mod ruling;
mod scan;

pub(crate) use expiry::{DEADLINE_PASSED, ExpiryRound};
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

/// Settles `ids` in one transaction. If that fails, each gets one of its own, so that one item's
/// failure touches no other. Only the loss of the database ends the attempt.
async fn isolating<T, F: Future<Output = Result<T>>>(
    ids: &[i64],
    settle: impl Fn(Vec<i64>) -> F,
) -> Result<Vec<T>> {
    if ids.len() > 1 {
        match settle(ids.to_vec()).await {
            Err(error) if !error.is_transient() => {
                tracing::debug!(%error, "settling a batch one by one")
            }
            together => return together.map(|settled| vec![settled]),
        }
    }
    let mut settled = Vec::new();
    for &id in ids {
        match settle(vec![id]).await {
            Ok(one) => settled.push(one),
            Err(error) => {
                tracing::warn!(task = id, %error, "cannot settle a task; a later pass will try again")
            }
        }
    }
    Ok(settled)
}
