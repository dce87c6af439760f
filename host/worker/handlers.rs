//! Finds a task's handler, and turns however it ends into an outcome.

use std::any::Any;
use std::collections::HashMap;
use std::error::Error;
use std::future::{pending, ready};
use std::iter::successors;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::{Instrument, Span};

use super::heartbeats::send_last_progress;
use super::{Context, Node, Worker};
use crate::error::panic_message;
use crate::model::duration;
use crate::{Failure, Invalid, Outcome, Task};

type Handled = Result<(), Failure>;
type Handler = Arc<dyn Fn(Context) -> BoxFuture<'static, Handled> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Handlers {
    by_type: HashMap<String, Handler>,
    others: Option<Handler>,
    pub timeout: Option<Duration>,
    pub cancel_grace: Duration,
}

impl Handlers {
    pub fn add<P: DeserializeOwned, F: Future<Output = Handled> + Send + 'static>(
        &mut self,
        task_type: String,
        handler: impl Fn(P, Context) -> F + Send + Sync + 'static,
    ) {
        let parsing = move |context: Context| match context.task().payload.parse() {
            Ok(payload) => handler(payload, context).boxed(),
            Err(error) => {
                let failure = Failure::new(format!("the handler cannot read the payload: {error}"));
                ready(Err(failure.kind("bad-payload").permanent())).boxed()
            }
        };
        self.by_type.insert(task_type, Arc::new(parsing));
    }

    pub fn add_for_others<F: Future<Output = Handled> + Send + 'static>(
        &mut self,
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) {
        self.others = Some(Arc::new(move |context| handler(context).boxed()));
    }

    pub fn check(&self) -> Result<(), Invalid> {
        if self.by_type.is_empty() && self.others.is_none() {
            return Err(Invalid::new("handlers", "a worker needs at least one"));
        }
        if let Some(timeout) = self.timeout {
            duration::check_positive("timeout", timeout)?;
        }
        duration::check("cancel_grace", self.cancel_grace, Duration::ZERO)
    }

    /// The types to claim; none stands for all.
    pub fn type_filter(&self) -> impl Iterator<Item = &String> {
        self.by_type.keys().filter(|_| self.others.is_none())
    }

    /// Runs the task's handler. There is no outcome to record if it committed one itself.
    pub async fn execute(&self, context: &Context) -> Option<Outcome> {
        let task = context.task();
        let Some(handler) = self.by_type.get(&task.task_type).or(self.others.as_ref()) else {
            return Some(Outcome::Release);
        };
        let supervised = AssertUnwindSafe(self.supervise(handler, context)).catch_unwind();
        let result = supervised
            .instrument(span(task))
            .await
            .unwrap_or_else(|panic| Some(Err(panicked(&*panic))));
        let outcome = context.outcome(result);
        if let Some(Outcome::Fail(Failure { error, .. })) = &outcome {
            tracing::warn!(
                task = task.id,
                attempt = task.attempts,
                ?error,
                "a task failed"
            );
        }
        if let Some(outcome) = &outcome {
            send_last_progress(context, outcome).await;
        }
        outcome
    }

    /// `None` if the handler was cancelled.
    async fn supervise(&self, handler: &Handler, context: &Context) -> Option<Handled> {
        // It has waited so long for a slot that another worker may have it by now.
        if let Some((_, limit)) = context.timeout().filter(|(end, _)| *end <= Instant::now()) {
            context.cancel(Failure::past_timeout(limit));
            return None;
        }
        let mut work = handler(context.clone());
        // Biased, so that a handler which ends at its first poll costs no timer.
        tokio::select! {
            biased;
            result = &mut work => return Some(result).filter(|_| !context.is_cancelled()),
            () = context.cancelled() => {}
            failure = self.time_out(context) => context.cancel(failure),
        }
        if !self.cancel_grace.is_zero() {
            let _ended_or_not = timeout(self.cancel_grace, work).await;
        }
        None
    }

    /// Ends at the worker's timeout or the task's own, whichever comes first.
    async fn time_out(&self, context: &Context) -> Failure {
        let workers = self.timeout.map(|limit| (Instant::now() + limit, limit));
        let Some((end, limit)) = workers.into_iter().chain(context.timeout()).min() else {
            return pending().await;
        };
        sleep_until(end).await;
        Failure::past_timeout(limit)
    }
}

/// The span in which a handler runs. Its fields are only read if a subscriber wants it.
fn span(task: &Task) -> Span {
    tracing::info_span!(
        "task",
        id = task.id,
        queue = task.queue,
        "type" = task.task_type,
        key = task.fairness_key,
        flow = task.flow,
        attempt = task.attempts,
        traceparent = task.traceparent(),
    )
}

impl Worker {
    /// Runs one claimed task's handler in place, with no heartbeats. A worker that has no engine
    /// yet gives the task back.
    pub(crate) async fn execute(&self, task: Task) -> Option<Outcome> {
        let Some(engine) = self.nodes.first().and_then(Node::engine) else {
            return Some(Outcome::Release);
        };
        let context = Context::new(task, 0, engine, Instant::now());
        self.handlers.execute(&context).await
    }
}

fn panicked(panic: &(dyn Any + Send)) -> Failure {
    let message = panic_message(panic);
    Failure::new(format!("the handler panicked: {message}")).kind("panic")
}

/// Lets a handler use `?` on any error. The text holds the error and its causes.
impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut text = error.to_string();
        for cause in successors(error.source(), |&cause| cause.source()) {
            let cause = cause.to_string();
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        Self::new(text)
    }
}
