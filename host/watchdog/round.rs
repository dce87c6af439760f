//! One look at every queue on Postgres, a page of keys at a time. It holds no lock that claims need.

use std::mem;

use super::{Waiting, Watch};
use crate::claim::Allowance;
use crate::deploy::Deployment;
use crate::model::Controls;
use crate::model::duration::interval;
use crate::model::rulings::Kind;
use crate::policy::Fairness;
use crate::store::{KeyRange, Lock, Store, WaitingKey};
use crate::{Result, upkeep};

/// Classes in one step.
const PAGE: u32 = 1000;

#[derive(Default)]
pub(crate) struct Round {
    queues: Vec<String>,
    /// The last key that has been judged on the last of `queues`.
    after: String,
}

impl Round {
    /// Judges one page, or begins a round. Calls `wake` with a queue that has a task to be started, and
    /// returns whether to call again at once.
    pub async fn step(
        &mut self,
        store: &Store,
        deployment: &Deployment,
        wake: impl Fn(&str),
    ) -> Result<bool> {
        // Taken off first, so that a queue which fails holds up no other.
        if let Some(queue) = self.queues.pop() {
            if let Some(through) =
                look(store, deployment, &queue, mem::take(&mut self.after), wake).await?
            {
                self.after = through;
                self.queues.push(queue);
            }
        } else {
            let mut tx = store.begin().await?;
            self.queues = tx.claimed_queues().await?;
            tx.commit().await?;
        }
        Ok(!self.queues.is_empty())
    }
}

/// Returns the page's last key, unless no page follows.
async fn look(
    store: &Store,
    deployment: &Deployment,
    queue: &str,
    after: String,
    wake: impl Fn(&str),
) -> Result<Option<String>> {
    let (plan, patience) = (deployment.plan(queue).await?, deployment.patience(queue));
    let (fairness, is_first_page) = (plan.policy.fairness(), after.is_empty());
    if is_first_page {
        // A start counts only once its report is folded.
        upkeep::tidy(store, queue).await?;
    }
    let Some(mut tx) = store.try_begin_with(Lock::Watching(queue)).await? else {
        return Ok(None);
    };
    let Some(state) = tx.queue_state(queue).await? else {
        return Ok(tx.commit().await.map(|()| None)?);
    };
    let (now, range) = (state.now, tx.next_keys(queue, after, PAGE).await?);
    let claimed_at = state
        .claimed_at
        .filter(|_| !plan.paused)
        .unwrap_or_default();
    let cutoff = claimed_at - interval(patience.least());
    let mut keys = tx
        .waiting_keys(queue, &range, fairness == Fairness::Ordering, cutoff, now)
        .await?;

    let controls = Controls::resolve(tx.layers_of(queue, &[]).await?);
    let mut allowance = Allowance::new(queue, now, controls, state.rulings);
    for waiting in &mut keys {
        allowance.learn(&mut waiting.key);
        allowance.learn_flow(&waiting.key.key, &waiting.flow);
    }
    let watch = Watch {
        allowance: &allowance,
        patience: &patience,
        fairness,
        claimed_at,
        fronts: state.fronts,
    };
    let judge = |row: &WaitingKey| {
        watch.judge_key(&Waiting {
            key: &row.key.key,
            started_at: row.started_at,
            task: row.task,
            task_type: &row.task_type,
            flow: &row.flow.name,
        })
    };
    let mut stalls: Vec<_> = keys.iter().filter_map(judge).collect();
    // Under an ordering policy, the oldest task of a long backlog may just be about to start.
    tx.note_stalls(
        queue,
        Kind::Key,
        &range,
        &stalls,
        fairness == Fairness::Sharing,
    )
    .await?;

    if is_first_page {
        for closure in watch.long_closed() {
            let oldest = tx.oldest_task(queue, closure.task_type(), now).await?;
            stalls.extend(oldest.and_then(|task| watch.judge_closure(closure, task)));
        }
        for kind in [Kind::Type, Kind::Queue] {
            tx.note_stalls(queue, kind, &KeyRange::default(), &stalls, true)
                .await?;
        }
    }
    tx.commit().await?;
    if stalls.iter().any(|stall| stall.rescue.is_some()) {
        wake(queue);
    }
    Ok(range.through)
}
