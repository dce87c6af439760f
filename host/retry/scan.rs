//! One pass of the retry scan.
//!
//! A scan that always took the earliest rows would never get past them while their tasks are
//! locked. So a pass stamps what it selected and commits that first: whatever happens to an item
//! afterwards, the next pass starts with others.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::timeout;

use super::decider::{Decider, FailedTask};
use super::ruling::{Ruling, heed_gate};
use super::{GateDecision, Pass, Retries, together_or_singly};
use crate::Result;
use crate::model::{ScanReport, Task};
use crate::store::Retry;

/// The most retries that one transaction visits. At 32, commits and round trips would take two
/// thirds of a busy scan's time.
const PER_TRANSACTION: usize = 500;

/// The most transactions, and so connections, that a pass has at once.
const MAX_CONNECTIONS: usize = 2;

impl Retries<'_> {
    /// A pass for a scan that is behind. With a gate, it is no larger than any other.
    pub async fn catch_up(self) -> Result<Pass> {
        let usual = self.settings.scan_batch;
        let least = if self.gate.is_some() {
            0
        } else {
            (PER_TRANSACTION * MAX_CONNECTIONS) as u32
        };
        self.pass(usual.max(least)).await
    }

    pub async fn pass(self, limit: u32) -> Result<Pass> {
        let mut tx = self.store.begin().await?;
        let (ids, more) = tx.select_and_stamp(limit).await?;
        tx.commit().await?;

        // The gate may be slow, so with one, no task stays locked while another is looked at.
        let (per_transaction, connections) = match self.gate {
            Some(_) => (1, 1),
            None => (PER_TRANSACTION, MAX_CONNECTIONS),
        };
        let mut report = ScanReport::default();
        for ids in ids.chunks(per_transaction * connections) {
            let visit = |ids| together_or_singly(ids, |ids| self.visit(ids));
            for visited in join_all(ids.chunks(per_transaction).map(visit)).await {
                for counts in visited? {
                    report += counts;
                }
            }
        }
        report.visited = ids.len() as u32;
        report.skipped = report.visited - report.offered - report.deferred - report.parked;
        Ok(Pass { report, more })
    }

    async fn visit(self, ids: Vec<i64>) -> Result<ScanReport> {
        let mut decider = Decider::begin(self.deployment, &self.settings.limits).await?;
        let now = decider.now();
        let rows = decider.tx.try_lock(&ids).await?;
        // Read under the lock: another host may have dealt with a retry since it was selected.
        let retries = decider.tx.retries(&ids).await?.into_iter();
        let is_due = |retry: &Retry| {
            retry.retry_at <= now || retry.expires_at.is_some_and(|expiry| expiry <= now)
        };
        let mut due: HashMap<i64, Retry> = retries
            .filter(is_due)
            .map(|retry| (retry.task_id, retry))
            .collect();
        let failed_tasks = rows
            .into_iter()
            .filter_map(|row| {
                Some(FailedTask {
                    retry: due.remove(&row.task.id)?,
                    row,
                })
            })
            .collect();

        let mut report = ScanReport::default();
        for (FailedTask { row, retry }, mut ruling) in decider.decide(failed_tasks).await? {
            // The policy comes first, so that a gate which keeps deferring cannot outlast expiry.
            if let Ruling::Offer { expires_at } = ruling {
                let Some(decision) = self.ask_gate(&row.task).await else {
                    continue;
                };
                ruling = heed_gate(decision, expires_at, now, self.settings.limits.error_bytes);
            }
            match ruling {
                Ruling::Offer { .. } => {
                    // A twin may have given it a later start meanwhile.
                    let at = now.max(row.task.available_at);
                    decider.changes.make_ready(row, at);
                    report.offered += 1;
                }
                Ruling::Park(reason) => {
                    decider.changes.park(row, reason);
                    report.parked += 1;
                }
                Ruling::Wait { retry_at, .. } => {
                    decider.changes.reschedule(Retry { retry_at, ..retry });
                    report.deferred += 1;
                }
            }
        }
        decider.commit().await?;
        Ok(report)
    }

    /// How long the gate can hold one pass up.
    pub fn longest_wait_for_gate(self) -> Duration {
        let for_each_retry = self.gate.map_or(Duration::ZERO, |_| self.gate_timeout());
        for_each_retry * self.settings.scan_batch
    }

    fn gate_timeout(self) -> Duration {
        self.settings.stall_timeout / 2
    }

    /// `None` if the gate panicked or hung, neither of which may stop the scan.
    async fn ask_gate(self, task: &Task) -> Option<GateDecision> {
        let Some(gate) = self.gate else {
            return Some(GateDecision::Offer);
        };
        let asking = AssertUnwindSafe(async { gate(task.clone()).await }).catch_unwind();
        let problem = match timeout(self.gate_timeout(), asking).await {
            Ok(Ok(decision)) => return Some(decision),
            Ok(Err(_)) => "panicked",
            Err(_) => "did not answer in time",
        };
        tracing::error!(task = task.id, "the gate {problem}");
        None
    }
}
