//! Keeps the worker supplied with a node's tasks, and starts them.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::task::{JoinSet, coop, yield_now};
use tokio::time::Instant;
use tracing::Instrument;

use super::ledger::Claimed;
use super::run::{OpenNode, Running};
use super::{Context, suspects};
use crate::backoff::Backoff;
use crate::failure_log::FailureLog;
use crate::model::duration::interval;
use crate::{Outcome, Result, Task};

/// How long one claim waits for work. One that takes twice as long is on a dead connection.
pub(super) const WAIT: Duration = Duration::from_secs(30);

/// What a claim brought.
pub(super) struct Answer {
    pub tasks: Vec<Task>,
    /// Their leases are no older than this.
    asked: Instant,
}

/// The async tasks that run handlers, on the tasks of any node.
pub(super) type Runners = JoinSet<()>;

impl OpenNode {
    /// Claims until the worker stops, and ends when the runners that it started have.
    pub(super) async fn keep_claiming(self: Arc<Self>) {
        let mut runners = Runners::new();
        let log = FailureLog::new(format!("a claim on the queue {}", self.running.claim.queue));
        match self.running.worker.nodes.len() {
            1 => self.claim_alone(&mut runners, log).await,
            _ => self.claim_in_turns(&mut runners, log).await,
        }
        while runners.join_next().await.is_some() {}
        self.running.ledger.seal();
    }

    /// With no other node to serve, a claim may keep every free slot for as long as it waits.
    async fn claim_alone(&self, runners: &mut Runners, mut log: FailureLog) {
        let Running { ledger, stop, .. } = &*self.running;
        let largest = self.largest_claim();
        let mut backoff = Backoff::default();
        let (mut claims, mut has_backlog) = (FuturesUnordered::new(), false);
        loop {
            // Large claims overlap, so that Postgres leases one while the last is sent and run.
            let may_claim = claims.is_empty() || claims.len() == 1 && has_backlog;
            let least = if claims.is_empty() { 1 } else { largest };
            let room = async {
                ledger.uncongested(self.index).await;
                ledger.promise(least, largest).await
            };
            let (answer, promise) = tokio::select! {
                biased;
                Some(answered) = claims.next() => answered,
                Some(promise) = stop.run_until_cancelled(room), if may_claim => {
                    claims.push(async move { (self.claim(promise.size, WAIT, pending()).await, promise) });
                    continue;
                }
                else => break,
            };
            drop(promise);
            has_backlog = false;
            match answer {
                Ok(answer) => {
                    log.succeeded();
                    backoff.reset();
                    let is_large = answer.tasks.len() == largest;
                    self.admit(answer, runners).await;
                    has_backlog = is_large && !ledger.has_suspect();
                }
                Err(error) => {
                    log.failed(&error);
                    if claims.is_empty() {
                        stop.run_until_cancelled(backoff.pause()).await;
                    }
                }
            }
        }
    }

    pub(super) fn largest_claim(&self) -> usize {
        self.engine.limits().claim_tasks as usize
    }

    /// Asks for `size` tasks. The wait for them also ends at `enough`, and when the worker stops.
    pub(super) async fn claim(
        &self,
        size: usize,
        wait: Duration,
        enough: impl Future<Output = ()>,
    ) -> Result<Answer> {
        let Running { ledger, stop, .. } = &*self.running;
        let mut claim = self.running.claim.clone().max(size as u32).wait(wait);
        // While the worker holds a suspect it takes no other, and it waits only until that has changed.
        let has_suspect = ledger.has_suspect();
        if has_suspect {
            claim = suspects::passing_over(&claim);
        }
        let end_of_wait = async {
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                () = enough => {}
                () = ledger.free_of_suspects(), if has_suspect => {}
            }
        };
        let claiming = self.engine.claim_until(&claim, end_of_wait);
        let store = self.engine.store();
        let (tasks, asked) = store.within(2 * WAIT, "a claim", claiming).await?;
        Ok(Answer { tasks, asked })
    }

    /// Puts a claim's tasks in the ledger, and sees to it that they have runners.
    pub(super) async fn admit(&self, Answer { mut tasks, asked }: Answer, runners: &mut Runners) {
        let Running { ledger, claim, .. } = &*self.running;
        // Before the first one starts, since it may be the one that kills this process.
        self.release(&ledger.surplus_suspects(&mut tasks)).await;
        let claimed = |task| Claimed {
            start_by: time_left(&task, claim.lease).and_then(|left| asked.checked_add(left)),
            context: Context::new(task, self.index, &self.engine, asked),
        };
        let tasks = tasks.into_iter().map(claimed).collect();
        for _ in 0..ledger.admit(self.index, tasks, asked) {
            runners.spawn(self.running.clone().run_tasks());
        }
        // Quick handlers end meanwhile, which makes the next claim a large one.
        yield_now().await;
        while runners.try_join_next().is_some() {}
    }

    /// Gives back tasks that were claimed and not admitted.
    pub(super) async fn release(&self, tasks: &[Task]) {
        let releases = tasks.iter().map(|task| (task.lease(), Outcome::Release));
        self.record(&Vec::from_iter(releases)).await;
    }
}

impl Running {
    /// One slot. It pulls each task just as it starts it, so that starts keep the claim's order.
    async fn run_tasks(self: Arc<Self>) {
        while let Some(Claimed { context, start_by }) = self.ledger.start() {
            let late = start_by.is_some_and(|deadline| deadline <= Instant::now());
            let outcome = if late || context.is_cancelled() {
                Some(Outcome::Release)
            } else {
                let node = self.spans[context.node()].clone();
                self.worker
                    .handlers
                    .execute(&context)
                    .instrument(node)
                    .await
            };
            self.ledger.finish(&context, outcome);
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
