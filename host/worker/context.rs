//! One execution of a task, as its handler and the worker share it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use sqlx::{Postgres, Transaction};
use tokio_util::sync::CancellationToken;

use crate::{Completion, Engine, Failure, Outcome, Result, Task};

/// A handler's view of the task that it runs. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Context(Arc<Execution>);

#[derive(Debug)]
struct Execution {
    task: Task,
    engine: Engine,
    cancellation: CancellationToken,
    /// Why it was first cancelled.
    interruption: OnceLock<Box<Failure>>,
    committing: AtomicBool,
    committed: AtomicBool,
    released: AtomicBool,
    completion: Mutex<Completion>,
}

impl Context {
    pub(crate) fn new(task: Task, engine: &Engine) -> Self {
        Self(Arc::new(Execution {
            task,
            engine: engine.clone(),
            cancellation: CancellationToken::new(),
            interruption: OnceLock::new(),
            committing: AtomicBool::new(false),
            committed: AtomicBool::new(false),
            released: AtomicBool::new(false),
            completion: Mutex::default(),
        }))
    }

    /// The task, as it was claimed.
    pub fn task(&self) -> &Task {
        &self.0.task
    }

    /// The worker's engine, for its pool or to enqueue more work.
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
            let (lease, completion) = (self.task().lease(), self.completion().clone());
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
        let mut completion = self.completion();
        *completion = std::mem::take(&mut *completion).cost(cost);
    }

    /// Says that the work was not begun. When the handler returns, the task goes back to its place
    /// with no attempt spent, and may be claimed again at once.
    pub fn release(&self) {
        self.0.released.store(true, SeqCst);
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

    /// Whether the handler itself may have ended the lease.
    pub(super) fn completes_itself(&self) -> bool {
        self.0.committing.load(SeqCst) || self.0.committed.load(SeqCst)
    }

    /// What to record for a handler that gave `result`, or was cancelled before it gave one.
    pub(super) fn outcome(&self, result: Option<Result<(), Failure>>) -> Option<Outcome> {
        if self.0.committed.load(SeqCst) {
            return None;
        }
        if self.0.released.load(SeqCst) {
            return Some(Outcome::Release);
        }
        let completion = self.completion().clone();
        let failure = match result {
            Some(Ok(())) => return Some(Outcome::CompleteWith(completion)),
            Some(Err(failure)) => failure,
            None => Failure::clone(self.0.interruption.get()?),
        };
        let cost = failure.cost.or(completion.cost);
        Some(Outcome::Fail(Failure { cost, ..failure }))
    }

    fn completion(&self) -> MutexGuard<'_, Completion> {
        self.0
            .completion
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
