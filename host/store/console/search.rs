//! Lists that start at the newest.
//!
//! A filter that matches little would read a whole table. So a search stops after [`SPAN`] rows, and
//! says where the next one starts.

use sqlx::Row;

use crate::model::{Batch, BatchState, EventKind, Selection, TaskState, Timestamp};
use crate::store::batches::batch;
use crate::store::rows::{count, variant};
use crate::store::{Query, Result, Tx, sql};

const SPAN: i64 = 100_000;

/// One page of a search.
pub(crate) struct Found<T> {
    /// Newest first.
    pub items: Vec<T>,
    /// Where the search goes on; none at its end.
    pub before: Option<i64>,
}

impl<T> Found<T> {
    /// `items` were read with a limit of one more than `size`, and from above `floor`.
    fn new(mut items: Vec<T>, size: usize, floor: Option<i64>, id: fn(&T) -> i64) -> Self {
        let is_cut = items.len() > size;
        items.truncate(size);
        let before = match is_cut {
            true => items.last().map(id),
            false => floor.map(|floor| floor + 1),
        };
        Self { items, before }
    }
}

/// A task without its JSON, which may be large.
pub(crate) struct TaskLine {
    pub id: i64,
    pub queue: String,
    pub key: String,
    pub task_type: String,
    pub state: TaskState,
    pub attempts: u32,
    pub enqueued_at: Timestamp,
    pub available_at: Timestamp,
    /// Its last error, or else why it is parked.
    pub error: Option<String>,
}

/// The live tasks that a selection matches.
pub(crate) struct Matches {
    pub tasks: u64,
    pub newest: Option<i64>,
}

pub(crate) struct EventFilter<'a> {
    pub queue: Option<&'a str>,
    pub kind: Option<EventKind>,
    pub without_tasks: bool,
}

/// An event, whose kind and role may be a later release's.
pub(crate) struct EventLine {
    pub cursor: i64,
    pub at: Timestamp,
    pub kind: String,
    pub task_id: Option<i64>,
    pub queue: Option<String>,
    pub reason: Option<String>,
    pub role: Option<String>,
}

impl Tx<'_> {
    pub async fn search_tasks(
        &mut self,
        selection: &Selection,
        before: i64,
        size: usize,
    ) -> Result<Found<TaskLine>> {
        let admits = |states: &[TaskState]| states.iter().any(|state| selection.admits(*state));
        let unparked = admits(&[TaskState::Ready, TaskState::Leased, TaskState::RetryWait]);
        let live = unparked || admits(&[TaskState::Parked]);
        let finished = admits(&[TaskState::Done, TaskState::Cancelled]);
        let in_tables = |query: Query| {
            query
                .bind("live", live)
                .bind("only_parked", !unparked)
                .bind("finished", finished)
                .bind("before", before)
        };
        let query = in_tables(sql!("console/task_floor"))
            .bind("batch", selection.batch)
            .bind("span", SPAN);
        let floor: Option<i64> = self.one(query).await?.try_get("floor")?;

        let query = self.selecting(sql!("console/tasks"), selection).await?;
        let query = in_tables(query)
            .bind("state", selection.state.map(TaskState::as_str))
            .bind("floor", floor.unwrap_or(0))
            .bind("limit", size as i64 + 1);
        let tasks = self.all(query, |row| {
            Ok(TaskLine {
                id: row.try_get("id")?,
                queue: row.try_get("queue")?,
                key: row.try_get("class_key")?,
                task_type: row.try_get("type")?,
                state: variant(row, "state")?.unwrap_or(TaskState::Unknown),
                attempts: row.try_get::<i32, _>("attempts")? as u32,
                enqueued_at: row.try_get("enqueued_at")?,
                available_at: row.try_get("available_at")?,
                error: row.try_get("error")?,
            })
        });
        Ok(Found::new(tasks.await?, size, floor, |task| task.id))
    }

    /// Counts the selected tasks that are in one of `states`, which must be live ones.
    pub async fn count_matches(
        &mut self,
        selection: &Selection,
        states: &[TaskState],
    ) -> Result<Matches> {
        let admitted = states.iter().filter(|state| selection.admits(**state));
        let states: Vec<_> = admitted.map(|state| state.as_str()).collect();
        let query = self.selecting(sql!("console/count"), selection).await?;
        let query = query.bind("through", selection.through);
        let row = self.one(query.bind("states", states)).await?;
        Ok(Matches {
            tasks: count(&row, "tasks")?,
            newest: row.try_get("newest")?,
        })
    }

    pub async fn search_events(
        &mut self,
        filter: &EventFilter<'_>,
        before: i64,
        size: usize,
    ) -> Result<Found<EventLine>> {
        let query = sql!("console/event_floor")
            .bind("before", before)
            .bind("span", SPAN);
        let floor: Option<i64> = self.one(query).await?.try_get("floor")?;
        let query = sql!("console/events")
            .bind("floor", floor.unwrap_or(0))
            .bind("before", before)
            .bind("queue", filter.queue)
            .bind("kind", filter.kind.map(EventKind::as_str))
            .bind("without_tasks", filter.without_tasks)
            .bind("limit", size as i64 + 1);
        let events = self.all(query, |row| {
            Ok(EventLine {
                cursor: row.try_get("cursor")?,
                at: row.try_get("at")?,
                kind: row.try_get("kind")?,
                task_id: row.try_get("task_id")?,
                queue: row.try_get("queue")?,
                reason: row.try_get("reason")?,
                role: row.try_get("role")?,
            })
        });
        Ok(Found::new(events.await?, size, floor, |event| event.cursor))
    }

    pub async fn search_batches(
        &mut self,
        state: Option<BatchState>,
        before: i64,
        size: usize,
    ) -> Result<Found<Batch>> {
        let query = sql!("console/batches")
            .bind("state", state.map(BatchState::as_str))
            .bind("before", before)
            .bind("limit", size as i64 + 1);
        let batches = self.all_known(query, batch).await?;
        Ok(Found::new(batches, size, None, |batch| batch.id))
    }
}
