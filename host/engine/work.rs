//! For workers: claims, heartbeats and outcomes.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use sqlx::{Postgres, Transaction};
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout};

use super::Engine;
use crate::claim::{Attempt, Ticket};
use crate::model::{
    Claim, Completion, Failure, Lease, Outcome, Payload, Task, TaskState, duration,
};
use crate::{Error, Result};

impl Engine {
    /// Leases tasks, and returns them in the order in which to start them.
    ///
    /// Claims that are made at the same time, on any clone of this engine, share one transaction.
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
        let mut awaited = self.submit(Arc::new(claim.clone()), !claim.wait.is_zero());
        let Attempt { tasks, began, .. } = tokio::select! {
            biased;
            answer = awaited.answer() => answer?,
            _ = timeout(claim.wait, stop), if !claim.wait.is_zero() => awaited.answer_soon().await?,
        };
        Ok((tasks, began))
    }

    /// One try, which says when the next task is due if the claim would have waited.
    pub(crate) async fn attempt(&self, claim: &Arc<Claim>) -> Result<Attempt> {
        self.submit(claim.clone(), false).answer().await
    }

    fn submit(&self, claim: Arc<Claim>, patient: bool) -> Awaited<'_> {
        Awaited {
            engine: self,
            recallable: claim.request_id.is_some(),
            ticket: Some(self.0.dispatcher.submit(claim, patient)),
        }
    }

    /// Extends a lease by `length` from now; without one, by as much as its claim asked for.
    ///
    /// No lease outlasts its task's [`timeout`](Task::timeout). One that has run out can still be
    /// extended, or ended, until the scan takes it back.
    pub async fn heartbeat(&self, lease: Lease, length: Option<Duration>) -> Result<Task> {
        self.heartbeat_all(&[lease], length).await?.remove(0)
    }

    /// Like [`heartbeat`](Self::heartbeat) for a batch, with a result for each.
    pub async fn heartbeat_all(
        &self,
        leases: &[Lease],
        length: Option<Duration>,
    ) -> Result<Vec<Result<Task>>> {
        self.extend(leases, length, &[]).await
    }

    /// Like [`heartbeat`](Self::heartbeat), and stores the task's [`progress`](Task::progress): any
    /// JSON of at most 8 KiB.
    pub async fn heartbeat_with(
        &self,
        lease: Lease,
        length: Option<Duration>,
        progress: Payload,
    ) -> Result<Task> {
        progress.check_note("progress", self.limits())?;
        let progress = [(lease, progress)];
        self.extend(&[lease], length, &progress).await?.remove(0)
    }

    async fn extend(
        &self,
        leases: &[Lease],
        length: Option<Duration>,
        progress: &[(Lease, Payload)],
    ) -> Result<Vec<Result<Task>>> {
        length.map_or(Ok(()), |length| duration::check_positive("lease", length))?;
        self.lifecycle().heartbeat(leases, length, progress).await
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
        self.complete_with_in(transaction, lease, Completion::new())
            .await
    }

    /// Like [`complete`](Self::complete), with the work's result or its cost. A result past the
    /// [limits](Self::limits) is refused, and the lease stays live.
    pub async fn complete_with(&self, lease: Lease, completion: Completion) -> Result<Task> {
        self.record(&[(lease, Outcome::CompleteWith(completion))])
            .await?
            .remove(0)
    }

    /// Like [`complete_in`](Self::complete_in), with the work's result or its cost.
    pub async fn complete_with_in(
        &self,
        transaction: &mut Transaction<'_, Postgres>,
        lease: Lease,
        completion: Completion,
    ) -> Result<Task> {
        let outcomes = [(lease, Outcome::CompleteWith(completion))];
        self.check_outcomes(&outcomes)?;
        let mut tx = self.0.store.savepoint(transaction).await?;
        let mut results = self
            .lifecycle()
            .record_without_failures(&mut tx, &outcomes)
            .await?;
        tx.commit().await?;
        results.remove(0)
    }

    /// Completes a batch in one round trip, with a result for each. Faster than
    /// [`record`](Self::record), because it does not read the tasks back.
    pub async fn complete_all(&self, leases: &[Lease]) -> Result<Vec<Result<()>>> {
        let completions: Vec<_> = leases
            .iter()
            .map(|lease| (*lease, Completion::new()))
            .collect();
        self.0.recorder.complete_all(&completions).await
    }

    /// Like [`record`](Self::record), but gives only each task's state. So the usual batch, of
    /// completions alone, takes one statement and reads no task back.
    pub(crate) async fn record_states(
        &self,
        outcomes: &[(Lease, Outcome)],
    ) -> Result<Vec<Result<TaskState>>> {
        self.check_outcomes(outcomes)?;
        let completed = |(lease, outcome): &(Lease, Outcome)| Some((*lease, outcome.completion()?));
        if let Some(completions) = outcomes.iter().map(completed).collect::<Option<Vec<_>>>() {
            let results = self
                .0
                .recorder
                .complete_all(&completions)
                .await?
                .into_iter();
            return Ok(results
                .map(|result| result.map(|()| TaskState::Done))
                .collect());
        }
        let results = self.record(outcomes).await?.into_iter();
        Ok(results
            .map(|result| result.map(|task| task.state))
            .collect())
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

    /// Gives a task back, to be ready again after `delay`, with no attempt spent.
    pub async fn snooze(&self, lease: Lease, delay: Duration) -> Result<Task> {
        let outcome = Outcome::Snooze(delay);
        self.record(&[(lease, outcome)]).await?.remove(0)
    }

    /// Records a batch of outcomes in one transaction, with a result for each.
    ///
    /// Repeating the outcome that an execution already had succeeds and changes nothing, for as long
    /// as the task is stored and has not been claimed again.
    pub async fn record(&self, outcomes: &[(Lease, Outcome)]) -> Result<Vec<Result<Task>>> {
        self.check_outcomes(outcomes)?;
        let results = self.0.recorder.record(outcomes).await?;
        let released = results
            .iter()
            .flatten()
            .filter(|task| task.state == TaskState::Ready);
        self.0
            .dispatcher
            .wake_unless_listening(released.map(|task| task.queue.as_str()));
        Ok(results)
    }

    fn check_outcomes(&self, outcomes: &[(Lease, Outcome)]) -> Result<()> {
        for (_, outcome) in outcomes {
            outcome.validate(self.limits())?;
        }
        Ok(())
    }
}

/// A claim that is in line. If this is dropped before the answer, the tasks in that are released.
struct Awaited<'a> {
    engine: &'a Engine,
    recallable: bool,
    /// `None` once it is answered.
    ticket: Option<Ticket>,
}

impl Awaited<'_> {
    async fn answer(&mut self) -> Result<Attempt> {
        let answer = self
            .ticket
            .as_mut()
            .ok_or(Error::RuntimeStopped)?
            .answer()
            .await;
        self.ticket = None;
        answer
    }

    async fn answer_soon(&mut self) -> Result<Attempt> {
        self.ticket.iter().for_each(Ticket::stop_waiting);
        self.answer().await
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let Some(mut ticket) = self.ticket.take() else {
            return;
        };
        ticket.withdraw();
        let (Ok(runtime), false) = (Handle::try_current(), self.recallable) else {
            return;
        };
        let engine = self.engine.clone();
        runtime.spawn(async move {
            let tasks = ticket.answer().await.map(|attempt| attempt.tasks).unwrap_or_default();
            let releases: Vec<_> = tasks.iter().map(|task| (task.lease(), Outcome::Release)).collect();
            if !releases.is_empty()
                && let Err(error) = engine.record(&releases).await
            {
                tracing::warn!(%error, "cannot release the tasks of an abandoned claim; their leases will expire");
            }
        });
    }
}
