//! One execution of a task, as its handler and the worker share it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use serde::Serialize;
use sqlx::{Postgres, Transaction};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::locking::lock;
use crate::{Completion, Engine, Failure, Invalid, Outcome, Payload, Result, Task};

/// A handler's view of the task that it runs. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Context(Arc<Execution>);

#[derive(Debug)]
struct Execution {
    task: Task,
    node: usize,
    engine: Engine,
    /// The task's lease began no earlier than this.
    claimed: Instant,
    cancellation: CancellationToken,
    /// Why it was first cancelled.
    interruption: OnceLock<Box<Failure>>,
    committing: AtomicBool,
    committed: AtomicBool,
    said: Mutex<Said>,
}

/// What the handler has said of its work so far.
#[derive(Debug, Default)]
struct Said {
    completion: Completion,
    /// A release or a snooze.
    giving_back: Option<Outcome>,
    progress: Option<Payload>,
    progress_is_new: bool,
}

impl Context {
    pub(super) fn new(task: Task, node: usize, engine: &Engine, claimed: Instant) -> Self {
        Self(Arc::new(Execution {
            task,
            node,
            engine: engine.clone(),
            claimed,
            cancellation: CancellationToken::new(),
            interruption: OnceLock::new(),
            committing: AtomicBool::new(false),
            committed: AtomicBool::new(false),
            said: Mutex::default(),
        }))
    }

    /// The task, as it was claimed.
    pub fn task(&self) -> &Task {
        &self.0.task
    }

    /// The place of the task's node among those of [`for_nodes`](super::Worker::for_nodes), from 0.
    /// Ids repeat across nodes, so it takes both to name a task.
    pub fn node(&self) -> usize {
        self.0.node
    }

    /// The engine of the task's node, for its pool or to enqueue more work.
    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// Completes the task in `transaction` and commits, so that the handler's writes happen exactly
    /// once. If the lease was lost, it rolls back and returns [`LeaseLost`](crate::Error::LeaseLost).
    ///
    /// After it succeeds the task is done, whatever the handler returns.
    pub async fn commit(&self, mut transaction: Transaction<'_, Postgres>) -> Result<()> {
        self.0.committing.store(true, SeqCst);
        let result = async {
            let (lease, completion) = (self.task().lease(), self.said().completion.clone());
            self.engine()
                .complete_with_in(&mut transaction, lease, completion)
                .await?;
            Ok(transaction.commit().await?)
        }
        .await;
        self.0.committed.fetch_or(result.is_ok(), SeqCst);
        self.0.committing.store(false, SeqCst);
        result
    }

    /// Says what this execution has cost, as in [`Completion::cost`], whether it succeeds or fails.
    pub fn set_cost(&self, cost: u64) {
        self.amend(|completion| completion.cost(cost));
    }

    /// Like [`set_cost`](Self::set_cost), as in [`Completion::cost_text`].
    #[doc(hidden)]
    pub fn set_cost_text(&self, text: &str) {
        self.amend(|completion| completion.cost_text(text));
    }

    /// Says what the work gave. The task keeps it as its [`result`](Task::result) if the handler
    /// succeeds. Call it before [`commit`](Self::commit). It must be within a payload's limits.
    pub fn set_result<T: Serialize + ?Sized>(&self, result: &T) -> Result<(), Invalid> {
        let result = json("result", result)?;
        result.check("result", self.engine().limits())?;
        self.amend(|completion| completion.result(result));
        Ok(())
    }

    /// Says how far the work has come, in at most 8 KiB of JSON. Call it as often as you like: the
    /// latest is stored as the task's [`progress`](Task::progress) about once a second, and when the
    /// handler ends.
    pub fn set_progress<T: Serialize + ?Sized>(&self, progress: &T) -> Result<(), Invalid> {
        let progress = json("progress", progress)?;
        progress.check_note("progress", self.engine().limits())?;
        let mut said = self.said();
        said.progress_is_new |= said.progress.as_ref() != Some(&progress);
        said.progress = Some(progress);
        Ok(())
    }

    /// Says that the work was not begun. When the handler returns, the task goes back to its place
    /// with no attempt spent, and may be claimed again at once.
    pub fn release(&self) {
        self.said().giving_back = Some(Outcome::Release);
    }

    /// Says that the work must wait. When the handler returns, whatever it returns, the task is
    /// ready again after `delay`, with no attempt spent.
    pub fn snooze(&self, delay: Duration) {
        self.said().giving_back = Some(Outcome::Snooze(delay));
    }

    /// Ends when the handler must stop: the task was cancelled, its lease was lost, it timed out,
    /// or a shutdown can wait no longer. The execution then fails, whatever it returns.
    ///
    /// The handler's future is dropped after [`cancel_grace`](super::Worker::cancel_grace), so only
    /// clean-up and work on other tasks or threads need this.
    pub async fn cancelled(&self) {
        self.0.cancellation.cancelled().await;
    }

    /// Whether [`cancelled`](Self::cancelled) has ended.
    pub fn is_cancelled(&self) -> bool {
        self.0.interruption.get().is_some()
    }

    pub(super) fn cancel(&self, failure: Failure) {
        self.0.interruption.get_or_init(|| Box::new(failure));
        self.0.cancellation.cancel();
    }

    /// When the task's own timeout ends this execution, and that timeout.
    pub(super) fn timeout(&self) -> Option<(Instant, Duration)> {
        let timeout = self.task().timeout?;
        Some((self.0.claimed.checked_add(timeout)?, timeout))
    }

    pub(super) fn has_new_progress(&self) -> bool {
        self.said().progress_is_new
    }

    /// The latest progress, which from now on is not new.
    pub(super) fn progress_to_send(&self) -> Option<Payload> {
        let mut said = self.said();
        said.progress_is_new = false;
        said.progress.clone()
    }

    /// Whether the handler itself may have ended the lease.
    pub(super) fn completes_itself(&self) -> bool {
        self.0.committing.load(SeqCst) || self.has_committed()
    }

    pub(super) fn has_committed(&self) -> bool {
        self.0.committed.load(SeqCst)
    }

    /// What to record for a handler that gave `result`, or was cancelled before it gave one.
    pub(super) fn outcome(&self, result: Option<Result<(), Failure>>) -> Option<Outcome> {
        if self.has_committed() {
            return None;
        }
        let mut said = self.said();
        if said.giving_back.is_some() {
            return said.giving_back.clone();
        }
        let completion = std::mem::take(&mut said.completion);
        let failure = match result {
            Some(Ok(())) => return Some(Outcome::CompleteWith(completion)),
            Some(Err(failure)) => failure,
            None => Failure::clone(self.0.interruption.get()?),
        };
        let cost = failure.cost.or(completion.cost);
        Some(Outcome::Fail(Failure { cost, ..failure }))
    }

    fn amend(&self, change: impl FnOnce(Completion) -> Completion) {
        let completion = &mut self.said().completion;
        *completion = change(std::mem::take(completion));
    }

    fn said(&self) -> MutexGuard<'_, Said> {
        lock(&self.0.said)
    }
}

fn json<T: Serialize + ?Sized>(field: &str, value: &T) -> Result<Payload, Invalid> {
    Payload::new(value).map_err(|invalid| Invalid::new(field, invalid.problem))
}
