//! Finds and locks tasks.

use std::collections::HashSet;

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::script::inline_sql;
use super::{Query, Result, Store, TaskRow, Tx, sql};
use crate::model::{Selection, Task, TaskState, Timestamp};

impl Store {
    /// Those of `ids` that are neither finished nor parked, in one round trip.
    pub async fn live_among(&self, ids: Vec<i64>) -> Result<HashSet<i64>> {
        let mut script = self.script();
        script.begin();
        let live = script.push(inline_sql!("tasks/live").bind("ids", ids))?;
        let replies = script.commit_alone().await?;
        let rows = replies.rows(live).iter();
        rows.map(|row| row.try_get("id")).collect()
    }
}

impl Tx<'_> {
    /// Locks the live ones among `ids`, waiting for their holders.
    pub async fn lock(&mut self, ids: &[i64]) -> Result<Vec<TaskRow>> {
        self.all(sql!("tasks/lock").bind("ids", ids), TaskRow::read)
            .await
    }

    /// Locks the live ones among `ids` that nobody else holds.
    pub async fn try_lock(&mut self, ids: &[i64]) -> Result<Vec<TaskRow>> {
        self.all(sql!("tasks/try_lock").bind("ids", ids), TaskRow::read)
            .await
    }

    /// The stored ones among `ids`, live or finished.
    pub async fn find(&mut self, ids: &[i64]) -> Result<Vec<TaskRow>> {
        self.all(
            sql!("tasks/find").bind("ids", ids),
            TaskRow::read_with_result,
        )
        .await
    }

    /// The highest id that was ever handed out.
    pub async fn last_id(&mut self) -> Result<i64> {
        self.one(sql!("tasks/last_id")).await?.try_get("id")
    }

    /// Binds the parameters of `{selected}`.
    pub(super) async fn selecting(&mut self, query: Query, selection: &Selection) -> Result<Query> {
        let key = match &selection.key {
            Some(key) => Some(self.stored_key(key).await?),
            None => None,
        };
        Ok(query
            .bind("ids", &selection.ids)
            .bind("queue", &selection.queue)
            .bind("key", key)
            .bind("type", &selection.task_type)
            .bind("flow", &selection.flow)
            .bind("batch", selection.batch)
            .bind("reason", &selection.reason))
    }

    /// The selected tasks by id, as many as have JSON of `max_bytes` together and always one.
    /// Also says whether that bound left any out.
    pub async fn list(
        &mut self,
        selection: &Selection,
        max_bytes: i64,
    ) -> Result<(Vec<Task>, bool)> {
        let wants_finished = selection
            .state
            .map(|state| matches!(state, TaskState::Done | TaskState::Cancelled));
        let query = self.selecting(sql!("tasks/list"), selection).await?;
        let query = query
            .bind("after", selection.after)
            .bind("newest_first", selection.newest_first)
            .bind("state", selection.state.map(TaskState::as_str))
            .bind("limit", selection.limit.map(i64::from))
            .bind("live", wants_finished != Some(true))
            .bind("finished", wants_finished != Some(false))
            .bind("max_bytes", max_bytes);
        let read = |row: &PgRow| {
            Ok((
                TaskRow::read_with_result(row)?.task,
                row.try_get("is_followed")?,
            ))
        };
        let rows: Vec<(Task, bool)> = self.all(query, read).await?;
        let is_cut = rows.last().is_some_and(|(_, is_followed)| *is_followed);
        Ok((rows.into_iter().map(|(task, _)| task).collect(), is_cut))
    }

    /// Lets into line up to `limit` tasks whose twins ended without seeing them.
    pub async fn admit_successors(&mut self, limit: usize) -> Result<()> {
        let query = sql!("tasks/admit_successors").bind("limit", limit as i64);
        self.run(query).await.map(drop)
    }

    /// Ready tasks whose deadline has passed, by deadline and id, from after `after`.
    pub async fn overdue(
        &mut self,
        after: Option<(Timestamp, i64)>,
        limit: usize,
    ) -> Result<Vec<(Timestamp, i64)>> {
        let (deadline, id) = after.unzip();
        let query = sql!("tasks/overdue")
            .bind("after_deadline", deadline)
            .bind("after_id", id.unwrap_or(0))
            .bind("limit", limit as i64);
        self.all(query, |row| {
            Ok((row.try_get("deadline")?, row.try_get("id")?))
        })
        .await
    }
}
