//! For workers: claims, heartbeats and outcomes.

use std::collections::HashSet;
use std::future::pending;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use sqlx::{Postgres, Transaction};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Engine;
use crate::Result;
use crate::claim::{self, Attempt};
use crate::error::joined;
use crate::model::{Claim, Failure, Lease, Outcome, Task, TaskState, duration};

impl Engine {
    /// Leases tasks, and returns them in the order in which to start them.
    ///
    /// It is safe to drop the future: tasks that were leased but not returned are released, unless
    /// the claim has a request id with which to ask for them again.
    pub async fn claim(&self, claim: &Claim) -> Result<Vec<Task>> {
        Ok(self.claim_until(claim, pending()).await?.0)
    }

    /// A claim whose wait also ends at `stop`, which never cuts a try short. Also returns when the
    /// last try began: the leases are no older.
    pub(crate) async fn claim_until(
        &self,
        claim: &Claim,
        stop: impl Future<Output = ()>,
    ) -> Result<(Vec<Task>, Instant)> {
        claim.validate(self.limits())?;
        let mut stop = pin!(stop);
        let deadline = Instant::now() + claim.wait;
        let claim = Arc::new(claim.clone());
        // Joined before the first try, so that no wake-up after it is missed.
        let mut place = self.0.waiting.join(&claim);
        let mut first_in_line = None;
        loop {
            let began = Instant::now();
            let Attempt { tasks, due_in } = self.attempt(&claim).await?;
            let now = Instant::now();
            if !tasks.is_empty() || now >= deadline {
                return Ok((tasks, began));
            }
            let next_try = now
                + due_in
                    .unwrap_or(Duration::MAX)
                    .min(self.0.settings.poll_interval);
            let worth_another_try = async {
                if first_in_line.is_none() {
                    first_in_line = Some(place.line.lock().await);
                }
                let _woken_or_due = timeout_at(next_try, place.bell.changed()).await;
            };
            tokio::select! {
                biased;
                () = &mut stop => return Ok((tasks, began)),
                () = worth_another_try => {}
                () = sleep_until(deadline) => return Ok((tasks, began)),
            }
        }
    }

    /// Extends a lease by `length` from now; without one, by as much as its claim asked for.
    ///
    /// A lease that has run out can still be extended, or ended, until the scan takes it back.
    pub async fn heartbeat(&self, lease: Lease, length: Option<Duration>) -> Result<Task> {
        self.heartbeat_all(&[lease], length).await?.remove(0)
    }

    /// Like [`heartbeat`](Self::heartbeat) for a batch, with a result for each.
    pub async fn heartbeat_all(
        &self,
        leases: &[Lease],
        length: Option<Duration>,
    ) -> Result<Vec<Result<Task>>> {
        length.map_or(Ok(()), |length| duration::check_positive("lease", length))?;
        self.lifecycle().heartbeat(leases, length).await
    }

    /// A worker's heartbeat, which one locked task cannot hold up. Returns the tasks' live leases.
    pub(crate) async fn renew(&self, leases: &[Lease]) -> Result<HashSet<Lease>> {
        let mut tx = self.0.store.begin().await?;
        let live = tx.renew(leases).await?;
        tx.commit().await?;
        Ok(live.into_iter().collect())
    }

    /// Marks the task done.
    pub async fn complete(&self, lease: Lease) -> Result<Task> {
        self.record(&[(lease, Outcome::Complete)]).await?.remove(0)
    }

    /// Marks the task done in the application's transaction, together with the work's own writes.
    /// On [`LeaseLost`](crate::Error::LeaseLost), roll that transaction back.
    pub async fn complete_in(
        &self,
        transaction: &mut Transaction<'_, Postgres>,
        lease: Lease,
    ) -> Result<Task> {
        let mut tx = self.0.store.savepoint(transaction).await?;
        let mut results = self
            .lifecycle()
            .record_without_failures(&mut tx, &[(lease, Outcome::Complete)])
            .await?;
        tx.commit().await?;
        results.remove(0)
    }

    /// Completes a batch in one statement, with a result for each. Faster than
    /// [`record`](Self::record), because it does not read the tasks back.
    pub async fn complete_all(&self, leases: &[Lease]) -> Result<Vec<Result<()>>> {
        self.lifecycle().complete_all(leases).await
    }

    /// Reports a failure. The task waits for a retry or parks, as the retry policy decides.
    pub async fn fail(&self, lease: Lease, failure: Failure) -> Result<Task> {
        self.record(&[(lease, Outcome::Fail(failure))])
            .await?
            .remove(0)
    }

    /// Returns a task that was not started to its place in the queue, with no attempt spent.
    pub async fn release(&self, lease: Lease) -> Result<Task> {
        self.record(&[(lease, Outcome::Release)]).await?.remove(0)
    }

    /// Records a batch of outcomes in one transaction, with a result for each.
    ///
    /// Repeating the outcome that an execution already had succeeds and changes nothing, for as long
    /// as the task is stored and has not been claimed again.
    pub async fn record(&self, outcomes: &[(Lease, Outcome)]) -> Result<Vec<Result<Task>>> {
        let results = self.lifecycle().record(outcomes).await?;
        let released = results
            .iter()
            .flatten()
            .filter(|task| task.state == TaskState::Ready);
        self.0
            .waiting
            .wake_unless_listening(released.map(|task| task.queue.as_str()));
        Ok(results)
    }

    /// Runs in a task of its own, so that dropping the caller cannot cut it off around its commit.
    pub(crate) async fn attempt(&self, claim: &Arc<Claim>) -> Result<Attempt> {
        let (engine, claim) = (self.clone(), claim.clone());
        let running = tokio::spawn(async move {
            let attempt = claim::attempt(&engine.0.store, &engine.0.deployment, &claim).await;
            attempt.map(|attempt| Undelivered {
                attempt,
                engine,
                recallable: claim.request_id.is_some(),
            })
        });
        Ok(mem::take(&mut joined(running).await??.attempt))
    }
}

/// Releases its tasks if it is dropped with them still inside.
struct Undelivered {
    attempt: Attempt,
    engine: Engine,
    recallable: bool,
}

impl Drop for Undelivered {
    fn drop(&mut self) {
        if self.attempt.tasks.is_empty() || self.recallable {
            return;
        }
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        let releases: Vec<_> = self
            .attempt
            .tasks
            .iter()
            .map(|task| (task.lease(), Outcome::Release))
            .collect();
        let engine = self.engine.clone();
        runtime.spawn(async move {
            if let Err(error) = engine.record(&releases).await {
                tracing::warn!(%error, "cannot release the tasks of an abandoned claim; their leases will expire");
            }
        });
    }
}
