//! Moves locked tasks between the live states, with all that must happen in the same transaction.

use super::finish::{free_unique_keys, is_capped};
use super::rows::column;
use super::{Locked, Result, Retry, Tx};
use crate::model::{EventKind, Task, TaskState, Timestamp};

/// How an execution ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Completed,
    Failed,
    Released,
    Expired,
}

impl Ending {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Released => "released",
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
}

#[derive(Debug)]
struct Move {
    row: Locked,
    from: TaskState,
    event: Option<EventKind>,
}

impl Changes {
    pub fn make_ready(
        &mut self,
        mut row: Locked,
        at: Timestamp,
        event: Option<EventKind>,
    ) -> &Task {
        row.task.available_at = at;
        self.push(row, TaskState::Ready, event)
    }

    pub fn park(&mut self, mut row: Locked, reason: String) -> &Task {
        row.task.reason = Some(reason);
        self.push(row, TaskState::Parked, Some(EventKind::Parked))
    }

    pub fn wait(&mut self, mut row: Locked, retry: Retry) -> &Task {
        row.task.retry_at = Some(retry.retry_at);
        self.retries.push(retry);
        self.push(row, TaskState::RetryWait, Some(EventKind::Failed))
    }

    /// Gives a task that already waits a new time, and clears its stamp.
    pub fn reschedule(&mut self, retry: Retry) {
        self.retries.push(retry);
    }

    fn push(&mut self, mut row: Locked, state: TaskState, event: Option<EventKind>) -> &Task {
        let task = &mut row.task;
        let from = std::mem::replace(&mut task.state, state);
        task.lease_expires_at = None;
        task.retry_at = task.retry_at.filter(|_| state == TaskState::RetryWait);
        task.reason = task.reason.take().filter(|_| state == TaskState::Parked);
        &self.moves.push_mut(Move { row, from, event }).row.task
    }
}

const MOVE: &str = concat!(
    "WITH moved AS (
         UPDATE turnwise.tasks AS t
         SET state = n.state::turnwise.live_state, available_at = n.available_at, deadline = n.deadline,
             attempts = n.attempts, first_failed_at = n.first_failed_at, outcome = n.outcome,
             reason = n.reason, last_error = n.last_error, lease_expires_at = NULL, lease_length = NULL
         FROM unnest($1::bigint[], $2::text[], $3::text[], $4::timestamptz[], $5::timestamptz[], $6::integer[],
                     $7::timestamptz[], $8::text[], $9::text[], $10::text[], $11::text[])
             AS n (id, was, state, available_at, deadline, attempts, first_failed_at, outcome, reason, last_error, event)
         CROSS JOIN LATERAL (SELECT ctid AS address FROM turnwise.tasks WHERE id = n.id OFFSET 0) AS found
         WHERE t.ctid = found.address
         RETURNING t.id, t.queue, t.priority, t.class_key, t.type, t.requires, t.unique_key, t.execution_id,
                   t.started_at, n.was, n.state, n.available_at, n.event, coalesce(n.reason, n.last_error) AS reason
     ), no_longer_waiting AS (
         DELETE FROM turnwise.retries WHERE task_id = ANY (ARRAY(SELECT id FROM moved WHERE was = 'retry_wait'))
     ), freed AS (
         SELECT * FROM moved WHERE state = 'parked'
     ), unlocked AS (", free_unique_keys!(), "), marked AS (
         INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, available_at, task_id)
         SELECT queue, priority, class_key, type, requires, min(available_at), min(id)
         FROM moved WHERE state = 'ready' GROUP BY queue, priority, class_key, type, requires
     ), reported AS (
         INSERT INTO turnwise.reports (at, queue, priority, class_key, executions, failures, run_us)
         SELECT turnwise.now(), queue, priority, class_key, count(*), count(*),
                greatest(sum(date_part('epoch', turnwise.now() - started_at)), 0) * 1e6
         FROM moved WHERE was = 'leased' AND state <> 'ready' GROUP BY queue, priority, class_key
     ), logged AS (
         INSERT INTO turnwise.unpublished_events (at, task_id, execution_id, kind, queue, reason)
         SELECT turnwise.now(), id, execution_id, event, queue, CASE WHEN state <> 'ready' THEN reason END
         FROM moved WHERE event IS NOT NULL
     )
     SELECT turnwise.announce('ready:' || queue)
     FROM (SELECT queue, bool_or(state = 'ready') AS ready FROM moved GROUP BY queue) AS touched
     WHERE ready OR ", is_capped!()
);

impl Tx<'_> {
    pub async fn write(&mut self, changes: Changes) -> Result<()> {
        let Changes { moves, retries } = changes;
        if !moves.is_empty() {
            let tasks = column(&moves, |change| &change.row.task);
            let query = self
                .query(MOVE)
                .bind(column(&tasks, |task| task.id))
                .bind(column(&moves, |change| change.from.as_str()))
                .bind(column(&tasks, |task| task.state.as_str()))
                .bind(column(&tasks, |task| task.available_at))
                .bind(column(&tasks, |task| task.deadline))
                .bind(column(&tasks, |task| task.attempts as i32))
                .bind(column(&moves, |change| change.row.first_failed_at))
                .bind(column(&moves, |change| change.row.outcome.as_deref()))
                .bind(column(&tasks, |task| task.reason.as_deref()))
                .bind(column(&tasks, |task| task.last_error.as_deref()))
                .bind(column(&moves, |change| change.event.map(EventKind::as_str)));
            self.run(query).await?;
        }
        if !retries.is_empty() {
            self.save_retries(&retries).await?;
        }
        Ok(())
    }
}
