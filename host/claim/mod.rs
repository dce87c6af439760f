//! Claims: one transaction that finds tasks, asks the policy, and leases them.
//!
//! [`ordering`] and [`sharing`] decide, against any [`Backlog`](backlog::Backlog). This file gives
//! them a transaction, the right locks and a current view of the deployment.

pub(crate) mod backlog;
pub(crate) mod ordering;
mod postgres;
pub(crate) mod sharing;
mod waiting;

use std::collections::HashMap;
use std::time::Duration;

use backlog::Allowance;
use postgres::Stored;
pub(crate) use waiting::Waiting;

use crate::Result;
use crate::deploy::{Deployment, QueuePlan};
use crate::model::{Claim, Task, Timestamp};
use crate::policy::{Fairness, Guarded};
use crate::store::{Lock, Pending, QueueRow, Reach, Store, Tx};

/// What one try brought.
#[derive(Debug, Default)]
pub(crate) struct Attempt {
    pub tasks: Vec<Task>,
    /// For a claim that waits and got nothing: how soon a delay ends or a rate allows a start.
    pub due_in: Option<Duration>,
}

/// Claims what can be claimed now.
pub(crate) async fn attempt(
    store: &Store,
    deployment: &Deployment,
    claim: &Claim,
) -> Result<Attempt> {
    let (mut tx, plan, opening) = open(store, deployment, claim).await?;
    let policy = deployment.guard(&plan.policy);
    let mut attempt = Attempt::default();
    if let Some(id) = &claim.request_id {
        attempt.tasks = tx.recall(&claim.queue, id).await?;
    }
    if attempt.tasks.is_empty() && !plan.paused {
        attempt = lease(&mut tx, claim, &plan, &policy, opening).await?;
        if let Some(id) = claim
            .request_id
            .as_ref()
            .filter(|_| !attempt.tasks.is_empty())
        {
            tx.remember(&claim.queue, id, &attempt.tasks).await?;
        }
    }
    tx.commit().await?;
    deployment.note_faults(&plan.policy, &policy).await;
    Ok(attempt)
}

/// What a claim's first statement reads.
enum Opening {
    Ordering(Timestamp),
    Sharing(Pending),
}

/// Begins with the plan that this host has, and begins again if the deployment has changed since.
/// The second plan is read after the claim started, so it is fresh enough whatever happens next.
async fn open(
    store: &Store,
    deployment: &Deployment,
    claim: &Claim,
) -> Result<(Tx<'static>, QueuePlan, Opening)> {
    let queue = claim.queue.as_str();
    let mut refreshed = false;
    loop {
        let plan = deployment.plan(queue).await?;
        let sharing = plan.policy.fairness() == Fairness::Sharing;
        let exclusive = sharing || plan.controls.capped || plan.controls.rated;
        let request = claim
            .request_id
            .as_deref()
            .map(|id| Lock::Request { queue, id });
        let locks: Vec<Lock> = request
            .into_iter()
            .chain(exclusive.then_some(Lock::Queue(queue)))
            .collect();
        let mut tx = store.begin_holding(&locks).await?;
        let (now, revision, opening) = if sharing {
            let pending = tx.pending(queue).await?;
            (pending.now, pending.revision, Opening::Sharing(pending))
        } else {
            let (now, revision) = tx.now_and_revision().await?;
            (now, revision, Opening::Ordering(now))
        };
        if refreshed || plan.is_current(revision, now) {
            return Ok((tx, plan, opening));
        }
        tx.commit().await?;
        deployment.forget_controls(queue);
        deployment.catch_up(revision).await?;
        refreshed = true;
    }
}

async fn lease(
    tx: &mut Tx<'static>,
    claim: &Claim,
    plan: &QueuePlan,
    policy: &Guarded,
    opening: Opening,
) -> Result<Attempt> {
    let (queue, controls) = (claim.queue.as_str(), &*plan.controls);
    let (Opening::Ordering(now) | Opening::Sharing(Pending { now, .. })) = opening;
    let mut allowance = Allowance {
        queue,
        now,
        controls,
        usage: tx.usage(queue, controls).await?,
    };
    let mut backlog = Stored::new(tx, Reach { claim, now });
    let ids = match opening {
        Opening::Ordering(_) => {
            ordering::claim(&mut backlog, policy, &mut allowance, claim.max).await?
        }
        Opening::Sharing(pending) => {
            let mut row = bring_up_to_date(backlog.tx, queue, plan, &pending).await?;
            let before = row.clone();
            let ids = sharing::claim(
                &mut backlog,
                policy,
                &mut allowance,
                &mut row.tiers,
                claim.max,
            )
            .await?;
            // An idle claim on a queue that nobody uses must leave no row behind.
            if row != before || (row != pending.row && row.tiers.turns > 0) {
                backlog.tx.save_queue(queue, &row).await?;
            }
            ids
        }
    };
    let mut tasks = backlog.leased;
    let places: HashMap<i64, usize> = ids.into_iter().zip(0..).collect();
    tasks.sort_by_cached_key(|task| places[&task.id]);
    let mut due_at = None;
    if !tasks.is_empty() {
        tx.save_buckets(queue, controls, &allowance.usage, now)
            .await?;
    } else if !claim.wait.is_zero() {
        due_at = tx
            .next_due(queue, now)
            .await?
            .into_iter()
            .chain(controls.next_token_at(&allowance.usage, now))
            .min();
    }
    Ok(Attempt {
        tasks,
        due_in: due_at.and_then(|due_at| (due_at - now).to_std().ok()),
    })
}

/// Applies to the queue's classes all that happened since its lock was last held.
async fn bring_up_to_date(
    tx: &mut Tx<'static>,
    queue: &str,
    plan: &QueuePlan,
    pending: &Pending,
) -> Result<QueueRow> {
    let mut row = pending.row.clone();
    // A host that is still compiling the new policy must not undo another's reset.
    if plan.policy.revision > row.policy_revision {
        tx.forget_service(queue).await?;
        row.tiers.virtual_times = Default::default();
        row.policy_revision = plan.policy.revision;
    }
    if plan.weights_digest != row.weights_digest {
        let (default, weights) = plan.controls.weights();
        tx.reweigh(queue, &row.tiers, default, &weights).await?;
        row.weights_digest = plan.weights_digest;
    }
    if row
        .tiers
        .virtual_times
        .iter()
        .any(|time| *time > sharing::HIGHEST_PASS / 2)
    {
        tx.lower_passes(queue, std::mem::take(&mut row.tiers.virtual_times))
            .await?;
    }
    tx.fold(queue, pending, &mut row.tiers).await?;
    Ok(row)
}
