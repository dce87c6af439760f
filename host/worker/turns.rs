//! Shares a worker's slots among several nodes.
//!
//! A claim that waited for work with slots kept for it would keep them from the nodes that have
//! work. So a node claims in two ways:
//!
//! - **In its turn.** Nodes line up for free slots. The first in line takes at most its share, asks
//!   for that many tasks without waiting, and lines up again.
//! - **As a lookout**, once it has run dry or failed. It waits for a single task, and no slot is kept
//!   for that. A full worker has no use for a task, so the node then goes back in line.

use std::future::pending;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use super::claims::{Runners, WAIT};
use super::ledger::Promise;
use super::run::{OpenNode, Running};
use crate::Result;
use crate::backoff::Backoff;
use crate::failure_log::FailureLog;

/// How long slots wait for a node that may have gone silent, and how long a lookout's task waits
/// for a slot. Tasks that come after their slots were given away wait like prefetched ones.
const PATIENCE: Duration = Duration::from_millis(500);

/// The least time between the turns of a node that has no work.
const REST: Duration = Duration::from_millis(100);

pub(super) struct Turns {
    /// Tokio's mutex serves its waiters in order.
    line: Mutex<()>,
    /// For each node, whether its last turn found as many tasks as it asked for.
    has_backlog: Vec<AtomicBool>,
}

impl Turns {
    pub fn new(nodes: usize) -> Self {
        Self {
            line: Mutex::default(),
            has_backlog: (0..nodes).map(|_| AtomicBool::new(false)).collect(),
        }
    }

    /// An equal part of `slots`, among `node` and the others that have a backlog.
    fn share(&self, node: usize, slots: usize) -> usize {
        let nodes = self.has_backlog.iter().enumerate();
        let sharing = nodes.filter(|(other, backlog)| *other == node || backlog.load(Relaxed));
        slots.div_ceil(sharing.count())
    }
}

impl OpenNode {
    pub(super) async fn claim_in_turns(&self, runners: &mut Runners, mut log: FailureLog) {
        let Running { turns, stop, .. } = &*self.running;
        let mut backoff = Backoff::default();
        while let Some(promise) = stop.run_until_cancelled(self.turn()).await {
            let claimed = self.claim_for(promise, runners).await;
            turns.has_backlog[self.index].store(matches!(claimed, Ok(true)), Relaxed);
            match claimed {
                Ok(has_backlog) => {
                    log.succeeded();
                    backoff.reset();
                    if has_backlog {
                        continue;
                    }
                }
                Err(error) => {
                    log.failed(&error);
                    stop.run_until_cancelled(backoff.pause()).await;
                }
            }
            if let Err(error) = self.look_out(runners).await {
                log.failed(&error);
            }
        }
    }

    /// Waits in line for free slots.
    async fn turn(&self) -> Promise<'_> {
        let Running { ledger, turns, .. } = &*self.running;
        ledger.uncongested(self.index).await;
        let _first_in_line = turns.line.lock().await;
        let share = turns.share(self.index, ledger.capacity());
        ledger.promise(1, share.min(self.largest_claim())).await
    }

    /// Returns whether the node had a task for each slot of the promise.
    async fn claim_for(&self, promise: Promise<'_>, runners: &mut Runners) -> Result<bool> {
        let size = promise.size;
        let mut claiming = pin!(async {
            let answer = self.claim(size, Duration::ZERO, pending()).await?;
            let is_complete = answer.tasks.len() == size;
            self.admit(answer, runners).await;
            Ok(is_complete)
        });
        let in_time = timeout(PATIENCE, &mut claiming).await;
        drop(promise);
        match in_time {
            Ok(claimed) => claimed,
            Err(_) => claiming.await,
        }
    }

    /// Ends when the node should go back in line.
    async fn look_out(&self, runners: &mut Runners) -> Result<()> {
        let Running { ledger, stop, .. } = &*self.running;
        let rested = Instant::now() + REST;
        if !stop.is_cancelled() && ledger.full().now_or_never().is_none() {
            let answer = self.claim(1, WAIT, ledger.full()).await?;
            if !answer.tasks.is_empty() {
                match timeout(PATIENCE, self.turn()).await {
                    Ok(_promise) => self.admit(answer, runners).await,
                    // Another node filled the last slot first, and another worker may be idle.
                    Err(_) => self.release(&answer.tasks).await,
                }
                return Ok(());
            }
        }
        stop.run_until_cancelled(sleep_until(rested)).await;
        Ok(())
    }
}
