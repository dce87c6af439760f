//! Renews a worker's leases on one node together, with their progress, and cancels the handlers of those that it
//! cannot keep.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior, interval};

use super::Context;
use super::ledger::Held;
use super::run::OpenNode;
use crate::failure_log::FailureLog;
use crate::{Failure, Lease, Outcome, Result};

/// How often new progress is sent, where a heartbeat is not due sooner.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// How long a heartbeat may take even if a lease runs out meanwhile.
const LAST_CHANCE: Duration = Duration::from_secs(1);

/// The `error_kind` of an execution whose lease could not be kept.
const LEASE_LOST: &str = "lease-lost";

impl OpenNode {
    pub(super) async fn keep_leases(self: Arc<Self>) {
        let (engine, lease) = (&self.engine, self.running.claim.lease);
        // A connection that has gone silent is given up while there is time to try another.
        let limit = engine.host_settings().deadline().min(lease / 2);
        let mut log = FailureLog::new("renewing leases");
        let [mut renewals, mut reports] = [lease / 4, PROGRESS_INTERVAL].map(|period| {
            let mut ticks = interval(period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks
        });
        loop {
            let is_renewal = tokio::select! {
                biased;
                _ = renewals.tick() => true,
                _ = reports.tick() => false,
            };
            let mut due = self.running.ledger.held(self.index);
            // Short tasks end without ever needing a heartbeat.
            due.retain(|held| {
                is_renewal && held.renewed.elapsed() > lease / 8 || held.context.has_new_progress()
            });
            if due.is_empty() {
                continue;
            }
            // Waiting for a silent node must not keep a handler running long past its lease.
            let running = due.iter().filter(|held| !held.context.is_cancelled());
            let oldest = running.map(|held| held.renewed.elapsed()).max();
            let left = lease.saturating_sub(oldest.unwrap_or_default());
            let error = match engine
                .store()
                .within(
                    limit.min(left.max(LAST_CHANCE)),
                    "a heartbeat",
                    self.renew(&due),
                )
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
            // A commit that is under way is given up too, or a silent node would keep its slot.
            let lapsed = due.iter().filter(|held| held.renewed.elapsed() >= lease);
            for held in lapsed.filter(|held| !held.context.has_committed()) {
                lose(held, format!("cannot renew the lease: {error}"));
            }
        }
    }

    async fn renew(&self, due: &[Held]) -> Result<()> {
        let leases: Vec<Lease> = due.iter().map(|held| held.context.task().lease()).collect();
        // Progress that is not new goes too, in case the heartbeat that had it failed.
        let progress = |held: &Held| {
            Some((
                held.context.task().lease(),
                held.context.progress_to_send()?,
            ))
        };
        let progress: Vec<_> = due.iter().filter_map(progress).collect();
        let (asked, lifecycle) = (Instant::now(), self.engine.lifecycle());
        let live = lifecycle.renew(&leases, &progress).await?;
        for (held, lease) in due.iter().zip(leases) {
            if live.contains(&lease) {
                self.running.ledger.renew(self.index, lease, asked);
            } else if !held.context.completes_itself() {
                lose(
                    held,
                    "the task was cancelled, or its lease was taken back".into(),
                );
            }
        }
        Ok(())
    }
}

/// Stores the progress of a handler that has ended, so that the task's next execution finds it.
/// The outcome matters more, so this is tried only once.
pub(super) async fn send_last_progress(context: &Context, outcome: &Outcome) {
    // It would be refused, and a silent node would keep the slot meanwhile.
    if matches!(outcome, Outcome::Fail(failure) if failure.kind == LEASE_LOST) {
        return;
    }
    let Some(progress) = context.progress_to_send() else {
        return;
    };
    let (engine, lease) = (context.engine(), context.task().lease());
    let limit = engine.host_settings().deadline();
    // Boxed, or every execution would carry room for it.
    let sending = Box::pin(engine.heartbeat_with(lease, None, progress));
    if let Err(error) = engine.store().within(limit, "a heartbeat", sending).await {
        tracing::debug!(task = lease.id, %error, "cannot store a task's last progress");
    }
}

fn lose(held: &Held, why: String) {
    held.context.cancel(Failure::new(why).kind(LEASE_LOST));
}
