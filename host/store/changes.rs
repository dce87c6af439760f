//! Moves locked tasks between the live states, with all that must happen in the same transaction.

use std::collections::HashMap;

use super::rows::column;
use super::{Result, Retry, TaskRow, Tx, sql};
use crate::model::{EventKind, Task, TaskState, Timestamp};

/// How an execution ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Completed,
    Failed,
    Released,
    Snoozed,
    Expired,
}

impl Ending {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Released => "released",
            Self::Snoozed => "snoozed",
            Self::Expired => "expired",
        }
    }
}

/// Changes to locked tasks, gathered so that a batch costs two statements at most.
/// Each method returns the task as it will stand.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    moves: Vec<Move>,
    retries: Vec<Retry>,
    /// By task, the error kind and the cost of each execution that counts as a failure.
    failures: HashMap<i64, (String, u64)>,
}

#[derive(Debug)]
struct Move {
    row: TaskRow,
    from: TaskState,
    event: Option<EventKind>,
}

impl Changes {
    pub fn make_ready(&mut self, mut row: TaskRow, at: Timestamp) -> &Task {
        row.task.available_at = at;
        self.push(row, TaskState::Ready, None)
    }

    pub fn park(&mut self, mut row: TaskRow, reason: String) -> &Task {
        row.task.reason = Some(reason);
        self.push(row, TaskState::Parked, Some(EventKind::Parked))
    }

    pub fn wait(&mut self, mut row: TaskRow, retry: Retry) -> &Task {
        row.task.retry_at = Some(retry.retry_at);
        self.retries.push(retry);
        self.push(row, TaskState::RetryWait, Some(EventKind::Failed))
    }

    /// Counts a failed execution against the key and the type of a task that is about to move.
    pub fn count_failure(&mut self, id: i64, error_kind: String, cost: u64) {
        self.failures.insert(id, (error_kind, cost));
    }

    /// Gives a task that already waits a new time, and clears its stamp.
    pub fn reschedule(&mut self, retry: Retry) {
        self.retries.push(retry);
    }

    fn push(&mut self, mut row: TaskRow, state: TaskState, event: Option<EventKind>) -> &Task {
        let task = &mut row.task;
        let from = std::mem::replace(&mut task.state, state);
        task.lease_expires_at = None;
        task.retry_at = task.retry_at.filter(|_| state == TaskState::RetryWait);
        task.reason = task.reason.take().filter(|_| state == TaskState::Parked);
        &self.moves.push_mut(Move { row, from, event }).row.task
    }
}

impl Tx<'_> {
    pub async fn write(&mut self, changes: Changes) -> Result<()> {
        let Changes {
            moves,
            retries,
            failures,
        } = changes;
        if !moves.is_empty() {
            let rows = column(&moves, |change| &change.row);
            let tasks = column(&rows, |row| &row.task);
            let failed = column(&tasks, |task| failures.get(&task.id));
            let query = sql!("tasks/move")
                .bind(
                    "error_kinds",
                    column(&failed, |failed| failed.map(|(kind, _)| kind.as_str())),
                )
                .bind(
                    "costs",
                    column(&failed, |failed| failed.map(|(_, cost)| *cost as i64)),
                )
                .bind("ids", column(&tasks, |task| task.id))
                .bind("old_states", column(&moves, |change| change.from.as_str()))
                .bind("states", column(&tasks, |task| task.state.as_str()))
                .bind("available_ats", column(&tasks, |task| task.available_at))
                .bind("attempts", column(&tasks, |task| task.attempts as i32))
                .bind("first_failed_ats", column(&rows, |row| row.first_failed_at))
                .bind("outcomes", column(&rows, |row| row.outcome.as_deref()))
                .bind("reasons", column(&tasks, |task| task.reason.as_deref()))
                .bind(
                    "last_errors",
                    column(&tasks, |task| task.last_error.as_deref()),
                )
                .bind(
                    "last_error_kinds",
                    column(&tasks, |task| task.error_kind.as_deref()),
                )
                .bind(
                    "events",
                    column(&moves, |change| change.event.map(EventKind::as_str)),
                );
            self.run(query).await?;
        }
        if !retries.is_empty() {
            self.save_retries(&retries).await?;
        }
        Ok(())
    }
}
