//! Asks, in one transaction, which services have work, and wakes them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Signals;
use super::runner::{Next, Service};
use crate::{Engine, Result, upkeep};

/// Without a notice, a host still learns of a new policy this soon.
const INTERVAL: Duration = Duration::from_millis(500);

/// The least rest between polls, however many notices arrive.
const REST: Duration = Duration::from_millis(20);

pub(super) struct Poll(Arc<Signals>);

impl Poll {
    pub fn new(signals: &Arc<Signals>) -> Self {
        Self(signals.clone())
    }
}

impl Service for Poll {
    const NAME: &'static str = "poll";

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        let mut tx = engine.store().begin().await?;
        let due = tx.due().await?;
        let verdicts = tx.oldest_verdicts().await?;
        let untidy = upkeep::has_untidy_queues(&mut tx).await?;
        tx.commit().await?;

        let is_outdated = |(queue, revision): &(String, i64)| {
            *revision < engine.deployment().retry_revision(queue)
        };
        let Self(signals) = self;
        signals.revision.store(due.revision, Relaxed);
        signals.rollout.notify_one();
        if due.expiries || verdicts.iter().any(is_outdated) {
            signals.expiry.notify_one();
        }
        if due.retries {
            signals.retries.notify_one();
        }
        if due.batches {
            signals.batches.notify_one();
        }
        if due.schedules {
            signals.schedules.notify_one();
        }
        if due.events || untidy {
            signals.upkeep.notify_one();
        }

        let interval = INTERVAL.min(engine.host_settings().scan_interval);
        let rest = REST.min(interval);
        let sleep = interval - rest;
        Ok(Next { rest, sleep })
    }
}
