//! Keeps the worker supplied with tasks, and starts them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::task::{JoinSet, coop, yield_now};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::ledger::Claimed;
use super::run::Running;
use super::{Context, suspects};
use crate::backoff::Backoff;
use crate::failure_log::FailureLog;
use crate::model::duration::interval;
use crate::{Claim, Lease, Outcome, Result, Task};

/// How long one claim waits for work. One that takes twice as long is on a dead connection.
const WAIT: Duration = Duration::from_secs(30);

impl Running {
    /// Claims until `stop`, and ends when the last handler has.
    pub(super) async fn keep_claiming(self: Arc<Self>, claim: Claim, stop: CancellationToken) {
        let engine = &self.worker.engine;
        let largest = engine.limits().claim_tasks as usize;
        let claim = claim.wait(WAIT);
        let mut runners = JoinSet::new();
        let mut backoff = Backoff::default();
        let mut log = FailureLog::new(format!("a claim on the queue {}", claim.queue));
        let (mut claims, mut promised) = (FuturesUnordered::new(), 0);
        let (mut suspect, mut has_backlog) = (None, false);
        loop {
            // Large claims overlap, so that Postgres leases one while the last is sent and run.
            let may_claim = claims.is_empty() || claims.len() == 1 && has_backlog;
            let least = if claims.is_empty() { 1 } else { largest };
            let (size, claimed) = tokio::select! {
                biased;
                Some(answered) = claims.next() => answered,
                Some(room) = stop.run_until_cancelled(self.ledger.room(promised, least)), if may_claim => {
                    let size = room.min(largest);
                    promised += size;
                    let claiming = self.claim_beside(suspect, claim.clone().max(size as u32), &stop);
                    claims.push(async move { (size, engine.store().within(2 * WAIT, "a claim", claiming).await) });
                    continue;
                }
                else => break,
            };
            promised -= size;
            has_backlog = false;
            let (mut tasks, asked) = match claimed {
                Ok(claimed) => claimed,
                Err(error) => {
                    log.failed(&error);
                    if claims.is_empty() {
                        stop.run_until_cancelled(backoff.pause()).await;
                    }
                    continue;
                }
            };
            log.succeeded();
            backoff.reset();
            let releases;
            (suspect, releases) = suspects::keep_one(self.if_held(suspect), &mut tasks);
            has_backlog = tasks.len() == largest && suspect.is_none();
            // Before the first one starts, since it may be the one that kills this process.
            self.record(&releases).await;
            let claimed = |task| Claimed {
                start_by: time_left(&task, claim.lease).and_then(|left| asked.checked_add(left)),
                context: Context::new(task, engine, asked),
            };
            for _ in 0..self
                .ledger
                .admit(tasks.into_iter().map(claimed).collect(), asked)
            {
                runners.spawn(self.clone().run_tasks());
            }
            // Quick handlers end meanwhile, which makes the next claim a large one.
            yield_now().await;
            while runners.try_join_next().is_some() {}
        }
        while runners.join_next().await.is_some() {}
        self.ledger.seal();
    }

    /// While the worker holds `suspect` it takes no other, and it waits only until that has changed.
    async fn claim_beside(
        &self,
        suspect: Option<Lease>,
        claim: Claim,
        stop: &CancellationToken,
    ) -> Result<(Vec<Task>, Instant)> {
        let engine = &self.worker.engine;
        let Some(suspect) = self.if_held(suspect) else {
            return engine.claim_until(&claim, stop.cancelled()).await;
        };
        let changed = async {
            stop.run_until_cancelled(self.ledger.forgotten(suspect))
                .await;
        };
        engine
            .claim_until(&suspects::passing_over(&claim), changed)
            .await
    }

    fn if_held(&self, lease: Option<Lease>) -> Option<Lease> {
        lease.filter(|lease| self.ledger.holds(*lease))
    }

    /// One slot. It pulls each task just as it starts it, so that starts keep the claim's order.
    async fn run_tasks(self: Arc<Self>) {
        while let Some(Claimed { context, start_by }) = self.ledger.start() {
            let late = start_by.is_some_and(|deadline| deadline <= Instant::now());
            let outcome = if late || context.is_cancelled() {
                Some(Outcome::Release)
            } else {
                self.worker.handlers.execute(&context).await
            };
            self.ledger.finish(context.task().lease(), outcome);
            coop::consume_budget().await;
        }
    }
}

/// From the claim to the task's deadline, both by the database's clock.
fn time_left(task: &Task, lease: Duration) -> Option<Duration> {
    let deadline = task.deadline?;
    let granted = task.timeout.map_or(lease, |timeout| timeout.min(lease));
    let claimed_at = task.lease_expires_at? - interval(granted);
    Some((deadline - claimed_at).to_std().unwrap_or_default())
}
