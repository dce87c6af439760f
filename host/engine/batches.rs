//! Batches: opening, closing and cancelling them, and ending those that have drained.

use sqlx::{Postgres, Transaction};

use super::Engine;
use crate::model::{Batch, BatchState, EventKind, NewTask, TaskTemplate};
use crate::store::{Lock, Tx, repeat_after_deadlock};
use crate::{Error, Result};

/// Members that one transaction cancels.
const CANCEL_PAGE: u32 = 1000;

/// Notes that one step folds, and batches that it removes.
const ROWS: u32 = 10_000;

/// Batches that one step reviews. Each that ends has a subtransaction, and past 64 of those every
/// snapshot on the server gets slower.
const REVIEWS: u32 = 50;

/// How far one round over the batches has come.
#[derive(Default)]
pub(crate) struct BatchRound {
    /// The last that was reviewed. Those that cannot end yet stay marked, and must not fill each page.
    after: i64,
    /// Cancelled batches that still have members.
    cancelling: Vec<i64>,
    /// Whether another round at once would find more to do.
    behind: bool,
    ended: u64,
}

impl Engine {
    /// Opens a batch, which tasks join through [`NewTask::batch`].
    ///
    /// `then` is enqueued once, when the batch is closed and each member is done, parked or cancelled.
    /// It finds the counts in its metadata, under `batch`.
    pub async fn open_batch(&self, then: Option<&NewTask>) -> Result<Batch> {
        let then = self.then_template(then)?;
        open(self.0.store.begin().await?, then).await
    }

    /// Like [`open_batch`](Self::open_batch), in the application's transaction: the batch exists only
    /// if that commits. A refusal leaves the transaction usable.
    pub async fn open_batch_in(
        &self,
        transaction: &mut Transaction<'_, Postgres>,
        then: Option<&NewTask>,
    ) -> Result<Batch> {
        let then = self.then_template(then)?;
        open(self.0.store.savepoint(transaction).await?, then).await
    }

    /// Lets a batch end. From now on, only the children of its live members may join it. Closing it
    /// again changes nothing.
    pub async fn close_batch(&self, id: i64) -> Result<Batch> {
        close(self.0.store.begin().await?, id).await
    }

    /// Like [`close_batch`](Self::close_batch), in the application's transaction.
    pub async fn close_batch_in(
        &self,
        transaction: &mut Transaction<'_, Postgres>,
        id: i64,
    ) -> Result<Batch> {
        close(self.0.store.savepoint(transaction).await?, id).await
    }

    /// Closes a batch to every task, and cancels its members, 1,000 in a transaction. It then ends as
    /// any other does, so its `then` task is still enqueued.
    ///
    /// If the call is interrupted, or a member is committed later, a [started](Self::start) host cancels the rest.
    pub async fn cancel_batch(&self, id: i64) -> Result<Batch> {
        // Before the close, which could let it end as though nobody had cancelled it.
        let mut tx = self.0.store.begin_holding(&[Lock::Batches]).await?;
        if tx.mark_batch_cancelled(id).await? {
            tx.log_event(EventKind::BatchCancelled, None, &format!("batch {id}"))
                .await?;
        }
        let marked = finish(tx, id).await?;
        // Apart, since a close may wait for an application's, and folds must not wait with it.
        let mut tx = self.0.store.begin().await?;
        tx.close_batch(id).await?;
        tx.commit().await?;

        let mut after = 0;
        while let Some(last) = repeat_after_deadlock(|| self.cancel_page(id, after)).await? {
            after = last;
        }
        match self.batch(id).await {
            // Without retention, it may have ended and been removed already.
            Err(Error::BatchNotFound(_)) => Ok(marked),
            cancelled => cancelled,
        }
    }

    /// Cancels the next members of a batch, and returns the last of them.
    async fn cancel_page(&self, batch: i64, after: i64) -> Result<Option<i64>> {
        let mut tx = self.0.store.begin().await?;
        let members = tx.lock_members(batch, after, CANCEL_PAGE).await?;
        self.cancel_members(tx, &members).await?;
        Ok(members.last().copied())
    }

    /// The batch with this id, with counts that are exact at this moment.
    pub async fn batch(&self, id: i64) -> Result<Batch> {
        finish(self.0.store.begin().await?, id).await
    }

    /// Up to `limit` batches with an id above `after`, lowest first; with `state`, only those in it.
    pub async fn batches(
        &self,
        state: Option<BatchState>,
        after: i64,
        limit: u32,
    ) -> Result<Vec<Batch>> {
        let mut tx = self.0.store.begin_paging().await?;
        let batches = tx.batches(state, after, limit).await?;
        tx.commit().await?;
        Ok(batches)
    }

    /// Ends the closed batches that have no live member, as a [started](Self::start) host does, and
    /// returns how many. It also removes those that retention no longer keeps.
    pub async fn end_batches(&self) -> Result<u64> {
        let mut round = BatchRound::default();
        while self.step_batches(&mut round).await? {}
        Ok(round.ended)
    }

    /// Does a bounded part of `round`, or begins the next. Returns whether to call again at once.
    pub(crate) async fn step_batches(&self, round: &mut BatchRound) -> Result<bool> {
        // Taken off first, so that a batch whose members cannot be cancelled holds up no other.
        match round.cancelling.pop() {
            Some(batch) => {
                let mut tx = self.0.store.begin().await?;
                let members = tx.try_lock_members(batch, CANCEL_PAGE).await?;
                round.behind |= !members.is_empty();
                self.cancel_members(tx, &members).await?;
            }
            None => self.review_batches(round).await?,
        }
        Ok(round.behind || round.after > 0 || !round.cancelling.is_empty())
    }

    async fn review_batches(&self, round: &mut BatchRound) -> Result<()> {
        let mut tx = self.0.store.begin_holding(&[Lock::Batches]).await?;
        let folded = tx.fold_batch_notes(ROWS).await?;
        let retention = self.0.deployment.current_settings(&mut tx).await?.retention;
        let purged = tx.purge_batches(retention, ROWS).await?;
        // Last, since producers may wait for the locks that it takes.
        let reviews = tx.review_batches(round.after, REVIEWS).await?;
        tx.commit().await?;

        let is_full = folded.max(purged) >= ROWS.into();
        round.behind = is_full || round.behind && round.after > 0;
        round.after = reviews.get(REVIEWS as usize - 1).map_or(0, |last| last.id);
        for review in reviews {
            round.ended += u64::from(review.ended);
            round
                .cancelling
                .extend(review.has_members_to_cancel.then_some(review.id));
        }
        Ok(())
    }

    async fn cancel_members(&self, mut tx: Tx<'_>, locked: &[i64]) -> Result<()> {
        tx.cancel(locked, self.0.deployment.keeps_finished())
            .await?;
        Ok(tx.commit().await?)
    }

    fn then_template(&self, then: Option<&NewTask>) -> Result<Option<TaskTemplate>> {
        let template = then.map(|task| TaskTemplate::for_batch(task, self.limits()));
        Ok(template.transpose()?)
    }
}

async fn open(mut tx: Tx<'_>, then: Option<TaskTemplate>) -> Result<Batch> {
    let id = tx.open_batch(then.as_ref()).await?;
    finish(tx, id).await
}

async fn close(mut tx: Tx<'_>, id: i64) -> Result<Batch> {
    tx.close_batch(id).await?;
    finish(tx, id).await
}

/// Commits, and returns the batch as that leaves it.
async fn finish(mut tx: Tx<'_>, id: i64) -> Result<Batch> {
    let batch = tx.batch(id).await?;
    tx.commit().await?;
    batch.ok_or(Error::BatchNotFound(id))
}
