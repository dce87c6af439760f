//! Renews a worker's leases together, and cancels the handlers of those that it cannot keep.

use std::sync::Arc;

use tokio::time::{Instant, MissedTickBehavior, interval};

use super::ledger::Held;
use super::run::Running;
use crate::failure_log::FailureLog;
use crate::{Failure, Lease, Result};

impl Running {
    pub(super) async fn keep_leases(self: Arc<Self>) {
        let (engine, lease) = (&self.worker.engine, self.worker.claim.lease);
        // A connection that has gone silent is given up while there is time to try another.
        let limit = engine.host_settings().deadline().min(lease / 2);
        let mut log = FailureLog::new("renewing leases");
        let mut ticks = interval(lease / 4);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let mut due = self.ledger.held();
            // Short tasks end without ever needing a heartbeat.
            due.retain(|held| held.renewed.elapsed() > lease / 8);
            if due.is_empty() {
                continue;
            }
            let error = match engine
                .store()
                .within(limit, "a heartbeat", self.renew(&due))
                .await
            {
                Ok(()) => {
                    log.succeeded();
                    continue;
                }
                Err(error) => error,
            };
            log.failed(&error);
            // Hosts that still reach the database may give these tasks to others now.
            for held in due.iter().filter(|held| held.renewed.elapsed() >= lease) {
                lose(held, format!("cannot renew the lease: {error}"));
            }
        }
    }

    async fn renew(&self, due: &[Held]) -> Result<()> {
        let leases: Vec<Lease> = due.iter().map(|held| held.context.task().lease()).collect();
        let asked = Instant::now();
        let live = self.worker.engine.renew(&leases).await?;
        for (held, lease) in due.iter().zip(leases) {
            if live.contains(&lease) {
                self.ledger.renew(lease, asked);
            } else {
                lose(
                    held,
                    "the task was cancelled, or its lease was taken back".into(),
                );
            }
        }
        Ok(())
    }
}

fn lose(held: &Held, why: String) {
    if !held.context.completes_itself() {
        held.context.cancel(Failure::new(why).kind("lease-lost"));
    }
}
