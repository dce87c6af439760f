//! Helpers for testing applications that use Turnwise.

use std::sync::Arc;
use std::time::Duration;

use crate::model::duration::{LONGEST, interval};
use crate::worker::Worker;
use crate::{Engine, Outcome, Result, TaskState, Timestamp};

/// What a [`drain`](ManualClock::drain) did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Drained {
    /// Attempts that completed their task.
    pub completed: u32,
    /// Attempts that failed.
    pub failed: u32,
    /// Tasks that parked after a failure.
    pub parked: u32,
}

/// Stops the clock of an engine's schema, for every host on it, so that a test moves time and
/// never sleeps. The clock stays stopped until [`resume`](Self::resume): never use it on a schema
/// that does real work.
#[derive(Debug, Clone)]
pub struct ManualClock {
    engine: Engine,
}

impl ManualClock {
    /// Stops the clock at the next whole second.
    pub async fn install(engine: &Engine) -> Result<Self> {
        let clock = Self {
            engine: engine.clone(),
        };
        let now = engine.now().await?;
        clock
            .set(Timestamp::from_timestamp(now.timestamp() + 1, 0).unwrap_or(now))
            .await?;
        Ok(clock)
    }

    /// Moves the clock forward, and returns the new time.
    pub async fn advance(&self, by: Duration) -> Result<Timestamp> {
        let time = self.engine.now().await? + interval(by);
        self.set(time).await?;
        Ok(time)
    }

    /// Sets the clock.
    pub async fn set(&self, time: Timestamp) -> Result<()> {
        self.replace(Some(time)).await
    }

    /// Runs the worker's handlers on its queue, one task at a time, in the policy's order. Whenever
    /// nothing is ready, the clock jumps over the next delay, backoff or rate limit. Batches end as they
    /// drain, but schedules tick only in [`Engine::enqueue_ticks`].
    ///
    /// It ends when nothing more would happen `within` that span, and leaves the clock at the last
    /// thing that did. A handler that [releases](crate::worker::Context::release) its task ends it too.
    pub async fn drain(&self, worker: &Worker, within: Duration) -> Result<Drained> {
        let engine = &self.engine;
        // Only a claim that would wait finds out when the next task is due.
        let claim = Arc::new(worker.checked_claim()?.wait(LONGEST));
        let end = engine.now().await? + interval(within);
        let mut drained = Drained::default();
        loop {
            let mut attempt = engine.attempt(&claim).await?;
            if let Some(task) = attempt.tasks.pop() {
                let lease = task.lease();
                match worker.execute(task).await {
                    Some(Outcome::Release) => return engine.release(lease).await.map(|_| drained),
                    Some(Outcome::Snooze(delay)) => drop(engine.snooze(lease, delay).await?),
                    Some(Outcome::Fail(failure)) => {
                        let state = engine.fail(lease, failure).await?.state;
                        drained.failed += 1;
                        drained.parked += u32::from(state == TaskState::Parked);
                    }
                    Some(done @ (Outcome::Complete | Outcome::CompleteWith(_))) => {
                        engine.record(&[(lease, done)]).await?.remove(0)?;
                        drained.completed += 1;
                    }
                    None => drained.completed += 1,
                }
                continue;
            }
            let scan = engine.scan().await?;
            drained.parked += scan.parked;
            if scan.visited > scan.skipped || engine.end_batches().await? > 0 {
                continue;
            }
            match self.next_event(&claim.queue, attempt.due_in).await? {
                Some(time) if time <= end => self.set(time).await?,
                _ => return Ok(drained),
            }
        }
    }

    async fn next_event(&self, queue: &str, due_in: Option<Duration>) -> Result<Option<Timestamp>> {
        let mut tx = self.engine.store().begin_unpinned().await?;
        let (now, _revision) = tx.now_and_revision().await?;
        let retry = tx.next_retry(queue).await?;
        tx.commit().await?;
        let task = due_in.map(|span| now + interval(span.max(Duration::from_micros(1))));
        Ok(task.into_iter().chain(retry).min())
    }

    /// Lets the database's own clock run again.
    pub async fn resume(self) -> Result<()> {
        self.replace(None).await
    }

    async fn replace(&self, time: Option<Timestamp>) -> Result<()> {
        let mut tx = self.engine.store().begin_unpinned().await?;
        tx.set_clock(time).await?;
        Ok(tx.commit().await?)
    }
}
