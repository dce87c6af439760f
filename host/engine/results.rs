//! For those who want to know how a task fared: its result and its attempts.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::Engine;
use crate::Result;
use crate::model::{AttemptRecord, Task, TaskState, duration};

impl Engine {
    /// Returns the task as soon as it is done, cancelled or parked, or as it stands after `longest`.
    /// If it is done, it has its [`result`](Task::result).
    ///
    /// Waiting holds no connection, and all of a host's waiters share one query. Under a retention
    /// of zero, a task that is done or cancelled is [`NotFound`](crate::Error::NotFound).
    pub async fn wait_for(&self, id: i64, longest: Duration) -> Result<Task> {
        duration::check("wait", longest, Duration::ZERO)?;
        let end = Instant::now() + longest;
        // A parked task may be redriven between the wake-up and the read.
        loop {
            let task = self.task(id).await?;
            let has_ended = matches!(
                task.state,
                TaskState::Done | TaskState::Cancelled | TaskState::Parked
            );
            if has_ended || Instant::now() >= end {
                return Ok(task);
            }
            // Thousands may wait, and a payload can be large.
            drop(task);
            let _ended_or_not = timeout_at(end, self.0.recorder.waiters().ended(id)).await;
        }
    }

    /// The task's executions, oldest first, for as long as the task is stored. Of those that it
    /// outlived, the latest 1,000 are kept.
    pub async fn attempts(&self, id: i64) -> Result<Vec<AttemptRecord>> {
        let mut tx = self.0.store.begin().await?;
        let attempts = tx.attempts(id).await?;
        tx.commit().await?;
        if attempts.is_empty() {
            // Tells a task that has yet to run from one that does not exist.
            self.task(id).await?;
        }
        Ok(attempts)
    }
}
