//! Finds, locks and redrives tasks by their ids alone, for changes too large to load.

use sqlx::Row;

use super::rows::{column, count};
use super::{Result, Tx, sql};
use crate::model::{Selection, TaskState};

impl Tx<'_> {
    /// The first `limit` selected tasks that are in one of `states` and have an id up to `through`:
    /// the id of each, and the bytes of its JSON and its error.
    pub async fn page(
        &mut self,
        selection: &Selection,
        states: &[TaskState],
        through: i64,
        limit: u32,
    ) -> Result<Vec<(i64, u64)>> {
        let query = self.selecting(sql!("tasks/page"), selection).await?;
        let query = query
            .bind("after", selection.after)
            .bind("through", through)
            .bind("states", column(states, |state| state.as_str()))
            .bind("limit", i64::from(limit));
        self.all(query, |row| Ok((row.try_get("id")?, count(row, "bytes")?)))
            .await
    }

    /// Locks those of `ids` that are still in one of `states`, waiting for their holders.
    pub async fn lock_ids(&mut self, ids: &[i64], states: &[TaskState]) -> Result<Vec<i64>> {
        let query = sql!("tasks/lock_ids")
            .bind("ids", ids)
            .bind("states", column(states, |state| state.as_str()));
        self.all(query, |row| row.try_get("id")).await
    }

    /// Makes locked, parked tasks ready, but for those whose unique key a live task has taken.
    /// Returns those that are now ready, in no particular order.
    pub async fn redrive(&mut self, ids: &[i64]) -> Result<Vec<i64>> {
        let query = sql!("tasks/redrive").bind("ids", ids);
        self.one(query).await?.try_get("ids")
    }
}
