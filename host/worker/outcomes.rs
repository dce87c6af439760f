//! Writes one node's outcomes in batches, and keeps trying while the database is away.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{sleep, timeout};

use super::run::{OpenNode, Running};
use crate::backoff::Backoff;
use crate::failure_log::FailureLog;
use crate::store::Deadline;
use crate::{Lease, Outcome, Result};

/// Bounds how long one transaction holds its tasks locked.
const LARGEST_BATCH: usize = 2000;

/// Later batches go past one that takes this long: someone may be holding a lock on one of its tasks.
const STALL: Duration = Duration::from_secs(1);

/// Each batch that is being written has one of the pool's connections.
const MOST_WRITES: usize = 3;

impl OpenNode {
    /// Ends when the ledger is sealed and empty.
    pub(super) async fn keep_recording(self: Arc<Self>) {
        let Running { worker, ledger, .. } = &*self.running;
        let linger = worker.linger;
        let full = ledger.capacity().min(LARGEST_BATCH);
        let mut stalled = FuturesUnordered::new();
        while let waiting @ 1.. = ledger.waiting_outcomes(self.index).await {
            if waiting < full && !linger.is_zero() {
                sleep(linger).await;
            }
            let outcomes = ledger.take_outcomes(self.index, LARGEST_BATCH);
            let mut write = self.spawn(self.clone().flush(outcomes));
            if timeout(STALL, &mut write).await.is_err() {
                stalled.push(write);
            }
            if stalled.len() == MOST_WRITES {
                stalled.next().await;
            }
        }
        while stalled.next().await.is_some() {}
    }

    /// Completions go apart, since they have a faster way.
    async fn flush(self: Arc<Self>, outcomes: Vec<(Lease, Outcome)>) {
        let (completions, others): (Vec<_>, Vec<_>) = outcomes
            .into_iter()
            .partition(|(_, outcome)| outcome.completion().is_some());
        for batch in [completions, others] {
            if !batch.is_empty() {
                self.record(&batch).await;
                self.running.ledger.forget(self.index, &batch);
            }
        }
    }

    /// If the batch fails for good, each outcome gets a transaction of its own.
    pub(super) async fn record(&self, batch: &[(Lease, Outcome)]) {
        if batch.len() > 1 && self.write_with_retries(batch).await.is_ok() {
            return;
        }
        for outcome in batch {
            if let Err(error) = self.write_with_retries(slice::from_ref(outcome)).await {
                tracing::error!(task = outcome.0.id, %error, "cannot record an outcome; the lease will expire");
            }
        }
    }

    /// A try that timed out may have been committed, but repeating an outcome changes nothing.
    async fn write_with_retries(&self, batch: &[(Lease, Outcome)]) -> Result<()> {
        let engine = &self.engine;
        let mut deadline = Deadline::new(engine.host_settings().deadline());
        let mut backoff = Backoff::default();
        let mut log = FailureLog::new("recording outcomes");
        loop {
            match deadline
                .run(engine.store(), "a write", self.write(batch))
                .await
            {
                Err(error) if error.is_transient() && !engine.pool().is_closed() => {
                    log.failed(&error);
                    backoff.pause().await;
                }
                ended => return ended.inspect(|()| log.succeeded()),
            }
        }
    }

    async fn write(&self, batch: &[(Lease, Outcome)]) -> Result<()> {
        let results = self.engine.record_states(batch).await?;
        for refusal in results.into_iter().filter_map(Result::err) {
            tracing::warn!(%refusal, "an outcome came too late");
        }
        Ok(())
    }
}
