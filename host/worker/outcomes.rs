//! Writes outcomes in batches, and keeps trying while the database is away.

use std::slice;
use std::sync::Arc;

use tokio::time::sleep;

use super::backoff::Backoff;
use super::run::Running;
use crate::{Error, Lease, Outcome, Result};

/// Bounds how long one transaction holds its tasks locked.
const LARGEST_BATCH: usize = 2000;

impl Running {
    /// Ends when the ledger is sealed and empty.
    pub(super) async fn keep_recording(self: Arc<Self>) {
        let linger = self.worker.linger;
        let full = self.ledger.capacity().min(LARGEST_BATCH);
        while let waiting @ 1.. = self.ledger.waiting_outcomes().await {
            if waiting < full && !linger.is_zero() {
                sleep(linger).await;
            }
            let outcomes = self.ledger.take_outcomes(LARGEST_BATCH).into_iter();
            let (completions, others): (Vec<_>, Vec<_>) =
                outcomes.partition(|(_, outcome)| *outcome == Outcome::Complete);
            for batch in [completions, others] {
                if !batch.is_empty() {
                    self.record(&batch).await;
                    self.ledger.forget(&batch);
                }
            }
        }
    }

    /// If the batch fails for good, each outcome gets a transaction of its own.
    async fn record(&self, batch: &[(Lease, Outcome)]) {
        if batch.len() > 1 && self.write_patiently(batch).await.is_ok() {
            return;
        }
        for outcome in batch {
            if let Err(error) = self.write_patiently(slice::from_ref(outcome)).await {
                tracing::error!(task = outcome.0.id, %error, "cannot record an outcome; the lease will expire");
            }
        }
    }

    async fn write_patiently(&self, batch: &[(Lease, Outcome)]) -> Result<()> {
        let mut backoff = Backoff::default();
        loop {
            match self.write(batch).await {
                Err(error) if error.is_transient() && !self.worker.engine.pool().is_closed() => {
                    tracing::warn!(outcomes = batch.len(), %error, "cannot record outcomes; trying again");
                    backoff.pause().await;
                }
                ended => return ended,
            }
        }
    }

    async fn write(&self, batch: &[(Lease, Outcome)]) -> Result<()> {
        let engine = &self.worker.engine;
        if batch
            .iter()
            .all(|(_, outcome)| *outcome == Outcome::Complete)
        {
            let leases: Vec<Lease> = batch.iter().map(|(lease, _)| *lease).collect();
            log_refusals(engine.complete_all(&leases).await?);
        } else {
            log_refusals(engine.record(batch).await?);
        }
        Ok(())
    }
}

fn log_refusals<T>(results: Vec<Result<T, Error>>) {
    for refusal in results.into_iter().filter_map(Result::err) {
        tracing::warn!(%refusal, "an outcome came too late");
    }
}
