//! Finds and locks tasks.

use sqlx::Row;

use super::{Result, TaskRow, Tx, sql};
use crate::model::{Selection, Task, TaskState, Timestamp};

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
        self.all(sql!("tasks/find").bind("ids", ids), TaskRow::read)
            .await
    }

    /// The highest id that was ever handed out.
    pub async fn last_id(&mut self) -> Result<i64> {
        self.one(sql!("tasks/last_id")).await?.try_get("id")
    }

    /// The selected tasks by id; finished ones only if `finished`.
    pub async fn list(&mut self, selection: &Selection, finished: bool) -> Result<Vec<Task>> {
        let wants_finished = selection
            .state
            .map(|state| matches!(state, TaskState::Done | TaskState::Cancelled));
        let query = sql!("tasks/list")
            .bind("after", selection.after)
            .bind("ids", &selection.ids)
            .bind("queue", &selection.queue)
            .bind("key", &selection.key)
            .bind("state", selection.state.map(TaskState::as_str))
            .bind("reason", &selection.reason)
            .bind("limit", selection.limit.map(i64::from))
            .bind("live", wants_finished != Some(true))
            .bind("finished", finished && wants_finished != Some(false));
        self.all(query, TaskRow::read_task).await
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
