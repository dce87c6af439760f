//! Batches. `migrations/functions/batches.sql` explains how they end.
//!
//! A transaction that marks, folds, reviews or purges must hold [`Lock::Batches`](super::Lock).

use std::time::Duration;

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{count, variant};
use super::stored_tasks::refusal;
use super::{Result, Tx, sql};
use crate::model::duration::interval;
use crate::model::{Batch, BatchState, TaskTemplate};

/// What came of one batch's review.
pub(crate) struct BatchReview {
    pub id: i64,
    pub ended: bool,
    /// It is cancelled, and still has members.
    pub has_members_to_cancel: bool,
}

impl Tx<'_> {
    pub async fn open_batch(&mut self, then: Option<&TaskTemplate>) -> crate::Result<i64> {
        let query = sql!("batches/open").bind("then", then.map(TaskTemplate::as_json));
        let row = self.one(query).await;
        Ok(row.map_err(|error| refusal("then", error))?.try_get("id")?)
    }

    /// An unknown batch is no error here.
    pub async fn close_batch(&mut self, id: i64) -> Result<()> {
        self.run(sql!("batches/close").bind("id", id))
            .await
            .map(drop)
    }

    /// From the commit on, the service cancels the batch's members and ends it.
    /// Returns whether that changed anything.
    pub async fn mark_batch_cancelled(&mut self, id: i64) -> Result<bool> {
        let query = sql!("batches/mark_cancelled").bind("id", id);
        Ok(self.run(query).await? > 0)
    }

    pub async fn batch(&mut self, id: i64) -> Result<Option<Batch>> {
        let query = sql!("batches/find").bind("id", id);
        Ok(self.all_known(query, batch).await?.pop())
    }

    pub async fn batches(
        &mut self,
        state: Option<BatchState>,
        after: i64,
        limit: u32,
    ) -> Result<Vec<Batch>> {
        let query = sql!("batches/list")
            .bind("state", state.map(BatchState::as_str))
            .bind("after", after)
            .bind("limit", i64::from(limit));
        self.all_known(query, batch).await
    }

    /// Locks the next `limit` of a batch's members, lowest id first, and waits for their holders.
    pub async fn lock_members(&mut self, batch: i64, after: i64, limit: u32) -> Result<Vec<i64>> {
        let query = sql!("batches/lock_members")
            .bind("batch", batch)
            .bind("after", after)
            .bind("limit", i64::from(limit));
        self.all(query, |row| row.try_get("id")).await
    }

    /// Locks up to `limit` of a batch's members that nobody holds.
    pub async fn try_lock_members(&mut self, batch: i64, limit: u32) -> Result<Vec<i64>> {
        let query = sql!("batches/try_lock_members")
            .bind("batch", batch)
            .bind("limit", i64::from(limit));
        self.all(query, |row| row.try_get("id")).await
    }

    /// Adds up to `limit` notes to their batches' counts, and says how many.
    pub async fn fold_batch_notes(&mut self, limit: u32) -> Result<u64> {
        let query = sql!("batches/fold").bind("limit", i64::from(limit));
        count(&self.one(query).await?, "notes")
    }

    /// Reviews the next `limit` batches that folds have marked, and ends those that have drained.
    pub async fn review_batches(&mut self, after: i64, limit: u32) -> Result<Vec<BatchReview>> {
        let query = sql!("batches/review")
            .bind("after", after)
            .bind("limit", i64::from(limit));
        self.all(query, |row| {
            let outcome: Option<&str> = row.try_get("outcome")?;
            Ok(BatchReview {
                id: row.try_get("id")?,
                ended: outcome == Some("ended"),
                has_members_to_cancel: outcome == Some("cancel"),
            })
        })
        .await
    }

    pub async fn purge_batches(&mut self, retention: Duration, limit: u32) -> Result<u64> {
        let query = sql!("batches/purge")
            .bind("retention", interval(retention))
            .bind("limit", i64::from(limit));
        self.run(query).await
    }
}

pub(super) fn batch(row: &PgRow) -> Result<Option<Batch>> {
    let Some(state) = variant(row, "state")? else {
        return Ok(None);
    };
    Ok(Some(Batch {
        id: row.try_get("id")?,
        state,
        total: count(row, "total")?,
        done: count(row, "done")?,
        parked: count(row, "parked")?,
        cancelled: count(row, "cancelled")?,
        opened_at: row.try_get("opened_at")?,
        cancelled_at: row.try_get("cancelled_at")?,
        ended_at: row.try_get("ended_at")?,
        then_id: row.try_get("then_id")?,
        error: row.try_get("error")?,
    }))
}
