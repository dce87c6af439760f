//! For anyone who asks: tasks and counts.

use super::Engine;
use crate::model::{ClassStatus, QueueStatus, Selection, Task, TaskRecord, Timestamp, names};
use crate::{Error, Result};

impl Engine {
    /// The time on the database's clock, which every lease, delay and rate follows.
    pub async fn now(&self) -> Result<Timestamp> {
        let mut tx = self.0.store.begin().await?;
        let (now, _) = tx.now_and_revision().await?;
        tx.commit().await?;
        Ok(now)
    }

    /// One task, live or retained.
    pub async fn task(&self, id: i64) -> Result<Task> {
        let mut tx = self.0.store.begin().await?;
        let found = tx.find(&[id]).await?.pop();
        tx.commit().await?;
        found.map(|row| row.task).ok_or(Error::NotFound(id))
    }

    /// The selected tasks, by id. Page with [`Selection::limit`] and [`Selection::after`].
    pub async fn tasks(&self, selection: &Selection) -> Result<Vec<Task>> {
        Ok(self.tasks_within(selection, i64::MAX).await?.0)
    }

    /// The first of the selected tasks, whose payloads fit in `max_bytes`, and whether any did not.
    pub(crate) async fn tasks_within(
        &self,
        selection: &Selection,
        max_bytes: i64,
    ) -> Result<(Vec<Task>, bool)> {
        selection.validate()?;
        let mut tx = self.0.store.begin_unpinned().await?;
        let listed = tx.list(selection, max_bytes).await?;
        tx.commit().await?;
        Ok(listed)
    }

    /// Counts for each queue that has live tasks or is paused. It reads every live task.
    pub async fn queues(&self) -> Result<Vec<QueueStatus>> {
        let mut tx = self.0.store.begin_unpinned().await?;
        let queues = tx.queue_statuses().await?;
        tx.commit().await?;
        Ok(queues)
    }

    /// Counts by tier and key for the `limit` busiest classes, of one queue or of all.
    pub async fn status(&self, queue: Option<&str>, limit: u32) -> Result<Vec<ClassStatus>> {
        queue.map_or(Ok(()), |queue| names::check_name("queue", queue))?;
        let mut tx = self.0.store.begin_unpinned().await?;
        let classes = tx.class_statuses(queue, limit).await?;
        tx.commit().await?;
        Ok(classes)
    }

    /// The timings of up to `limit` retained done tasks of `queue`, with ids above `after`.
    pub async fn task_records(
        &self,
        queue: &str,
        after: i64,
        limit: u32,
    ) -> Result<Vec<TaskRecord>> {
        names::check_name("queue", queue)?;
        let mut tx = self.0.store.begin_unpinned().await?;
        let records = tx.task_records(queue, after, limit).await?;
        tx.commit().await?;
        Ok(records)
    }
}
