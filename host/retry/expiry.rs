//! Finds what time or a change of policy has overtaken: leases, timeouts, deadlines and verdicts.

use super::decider::Decider;
use super::{Retries, together_or_singly};
use crate::Result;
use crate::model::{Failure, TaskState, Timestamp};
use crate::store::{Changes, Ending, TaskRow};

pub(crate) const DEADLINE_PASSED: &str = "parked: deadline passed";

/// The `last_error` of a task whose lease was taken back.
pub(crate) const LEASE_EXPIRED: &str = "lease expired";

/// Tasks per transaction.
const BATCH: usize = 100;

/// Leases per page, and deadlines too.
const PAGE: usize = 1000;

/// Lease checks per page. Each lists up to 200 tasks.
const CHECKS: u32 = 100;

/// Verdicts reopened per page.
const REOPENED: u32 = 10_000;

/// How far one walk over all that has expired has come. It goes through every candidate, so tasks
/// that it must leave alone, because they are locked, hide no others.
#[derive(Default)]
pub(crate) struct ExpiryRound {
    /// Expired leases that are listed and not yet looked at.
    leases: Vec<i64>,
    /// The last lease check of this round, while more may be due.
    through: Option<i64>,
    /// The last overdue task that was looked at, while more may follow it.
    last_overdue: Option<(Timestamp, i64)>,
}

impl Retries<'_> {
    /// Deals with a page of each kind, so that a flood of deadlines delays no lease. Returns whether
    /// the round goes on; if not, the next call begins another.
    pub async fn expire_page(self, round: &mut ExpiryRound) -> Result<bool> {
        let (mut overdue, mut freed) = (Vec::new(), 0);
        if round.leases.is_empty() || round.last_overdue.is_some() {
            let mut decider = Decider::begin(self.deployment, &self.settings.limits).await?;
            if round.leases.is_empty() {
                (round.leases, round.through) =
                    decider.tx.check_leases(round.through, CHECKS).await?;
            }
            freed = decider.tx.free_cancelled(&[], PAGE as u32).await?;
            decider.tx.admit_successors(PAGE).await?;
            overdue = decider.tx.overdue(round.last_overdue, PAGE).await?;
            let mut left = REOPENED;
            for (queue, oldest) in decider.tx.oldest_verdicts().await? {
                let current = decider.revision(&queue);
                if oldest < current && left > 0 {
                    left -= decider.tx.reopen_verdicts(&queue, current, left).await? as u32;
                }
            }
            decider.commit().await?;
        }

        // The round moves on first, so that a page which always fails cannot hold it up.
        round.last_overdue = overdue.get(PAGE - 1).copied();
        let leases: Vec<i64> = round.leases.drain(..PAGE.min(round.leases.len())).collect();
        let overdue: Vec<i64> = overdue.into_iter().map(|(_, id)| id).collect();
        for ids in leases.chunks(BATCH) {
            together_or_singly(ids, |ids| self.expire_leases(ids)).await?;
        }
        for ids in overdue.chunks(BATCH) {
            together_or_singly(ids, |ids| self.park_overdue(ids)).await?;
        }
        let has_leases = !round.leases.is_empty() || round.through.is_some();
        Ok(has_leases || round.last_overdue.is_some() || freed == PAGE as u64)
    }

    async fn expire_leases(self, ids: Vec<i64>) -> Result<()> {
        let mut decider = Decider::begin(self.deployment, &self.settings.limits).await?;
        let mut rows = decider.tx.try_lock(&ids).await?;
        rows.retain(|row| {
            row.task
                .lease_expires_at
                .is_some_and(|end| end <= decider.now())
        });
        let failures: Vec<_> = rows.iter().map(failure_by_expiry).collect();
        let failed = rows.into_iter().zip(&failures).collect();
        decider.fail(failed, Ending::Expired).await?;
        decider.commit().await
    }

    async fn park_overdue(self, ids: Vec<i64>) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let (now, _) = tx.now_and_revision().await?;
        let mut changes = Changes::default();
        for row in tx.try_lock(&ids).await? {
            // Since it was listed, a redrive may have dropped its deadline, or a twin replaced it.
            let is_overdue = row.task.deadline.is_some_and(|deadline| deadline <= now);
            if row.task.state == TaskState::Ready && is_overdue {
                changes.park(row, DEADLINE_PASSED.into());
            }
        }
        tx.write(changes).await?;
        Ok(tx.commit().await?)
    }
}

fn failure_by_expiry(row: &TaskRow) -> Failure {
    match row.task.timeout {
        Some(timeout) if row.lease_ends_at_timeout => Failure::past_timeout(timeout),
        _ => Failure::new(LEASE_EXPIRED),
    }
}
