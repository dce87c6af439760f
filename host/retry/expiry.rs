//! Finds what time or a change of policy has overtaken: leases, deadlines and verdicts.

use super::hearing::Hearing;
use super::{Retries, isolating};
use crate::Result;
use crate::model::{Failure, TaskState};
use crate::store::{Changes, Ending};

pub(crate) const DEADLINE_PASSED: &str = "parked: deadline passed";

/// Tasks per transaction.
const BATCH: usize = 100;

/// Verdicts called back per queue and pass.
const CALL_BACK: u32 = 10_000;

impl Retries<'_> {
    /// Goes through every candidate, so tasks that it must leave alone hide no others.
    pub(super) async fn expire(self) -> Result<()> {
        let mut hearing = Hearing::begin(self.deployment, &self.settings.limits).await?;
        let expired = hearing.tx.expired_leases().await?;
        let mut overdue = hearing.tx.overdue(None, BATCH).await?;
        for (queue, oldest) in hearing.tx.oldest_verdicts().await? {
            let current = hearing.revision(&queue);
            if oldest < current {
                hearing
                    .tx
                    .reopen_verdicts(&queue, current, CALL_BACK)
                    .await?;
            }
        }
        hearing.commit().await?;

        for ids in expired.chunks(BATCH) {
            isolating(ids, |ids| self.expire_leases(ids)).await?;
        }
        while let Some(&last) = overdue.last() {
            let ids: Vec<i64> = overdue.iter().map(|(_, id)| *id).collect();
            isolating(&ids, |ids| self.park_overdue(ids)).await?;
            let mut tx = self.store.begin().await?;
            overdue = tx.overdue(Some(last), BATCH).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    async fn expire_leases(self, ids: Vec<i64>) -> Result<()> {
        let mut hearing = Hearing::begin(self.deployment, &self.settings.limits).await?;
        let mut rows = hearing.tx.try_lock(&ids).await?;
        rows.retain(|row| {
            row.task
                .lease_expires_at
                .is_some_and(|end| end <= hearing.now())
        });
        let failure = Failure::new("lease expired");
        hearing
            .fail(
                rows.into_iter().map(|row| (row, &failure)).collect(),
                Ending::Expired,
            )
            .await?;
        hearing.commit().await
    }

    async fn park_overdue(self, ids: Vec<i64>) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let mut changes = Changes::default();
        for row in tx.try_lock(&ids).await? {
            // A redrive drops a deadline that has passed.
            if row.task.state == TaskState::Ready && row.task.deadline.is_some() {
                changes.park(row, DEADLINE_PASSED.into());
            }
        }
        tx.write(changes).await?;
        Ok(tx.commit().await?)
    }
}
