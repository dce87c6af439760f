//! Runs async handlers on a queue's tasks, inside the application's own process.
//!
//! ```no_run
//! use turnwise::worker::{Context, Worker};
//!
//! #[derive(serde::Deserialize)]
//! struct Email {
//!     to: String,
//! }
//!
//! # async fn example(engine: turnwise::Engine) -> turnwise::Result<()> {
//! Worker::new(&engine)
//!     .concurrency(20)
//!     .handle("email", |email: Email, context: Context| async move {
//!         println!("attempt {} to write to {}", context.task().attempts, email.to);
//!         Ok(())
//!     })
//!     .run(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
//!     .await
//! # }
//! ```
//!
//! Each handler runs in a `tracing` span named `task`, with the task's `traceparent` among its fields.
//!
//! Claims, handlers, heartbeats and outcomes all proceed side by side. Delivery is at least once:
//! a handler runs again if its worker dies before the outcome is recorded.

mod claims;
mod context;
mod handlers;
mod heartbeats;
mod ledger;
mod node;
mod outcomes;
mod run;
mod suspects;
mod turns;

use std::fmt;
use std::time::Duration;

pub use context::Context;
use handlers::Handlers;
pub use node::Node;
use serde::de::DeserializeOwned;

use crate::model::duration;
use crate::{Claim, Engine, Failure, Invalid, Task};

/// Handlers for one queue, and the settings under which to [`run`](Self::run) them.
#[derive(Clone)]
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    nodes: Vec<Node>,
    claim: Claim,
    handlers: Handlers,
    concurrency: u32,
    prefetch: u32,
    linger: Duration,
    shutdown_grace: Duration,
    services: bool,
}

impl Worker {
    /// A worker for the queue `default`, with no handlers yet.
    pub fn new(engine: &Engine) -> Self {
        Self::for_nodes([engine])
    }

    /// Like [`new`](Self::new), for several databases that each hold a queue of that name.
    ///
    /// The nodes take turns at one pool of slots, and the worker goes on while any is down. A
    /// task's heartbeats and outcome go to its own node, which is the handler's [`Context::engine`].
    pub fn for_nodes(nodes: impl IntoIterator<Item = impl Into<Node>>) -> Self {
        Self {
            nodes: nodes.into_iter().map(Into::into).collect(),
            claim: Claim::default(),
            handlers: Handlers::default(),
            concurrency: 10,
            prefetch: 0,
            linger: Duration::ZERO,
            shutdown_grace: Duration::from_secs(25),
            services: true,
        }
    }

    /// Runs `handler` on tasks of this type, in place of any earlier handler for it.
    ///
    /// `Ok` completes the task. An error or a panic fails it, and `?` turns any error into a
    /// [`Failure`]. A payload that is not a `P` parks the task.
    pub fn handle<P, F>(
        mut self,
        task_type: impl Into<String>,
        handler: impl Fn(P, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.handlers.add(task_type.into(), handler);
        self
    }

    /// Runs `handler` on tasks of every other type. Without it, those are left for other workers.
    pub fn handle_others<F>(
        mut self,
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.handlers.add_for_others(handler);
        self
    }

    /// The queue to take tasks from.
    pub fn queue(mut self, queue: impl Into<String>) -> Self {
        self.claim.queue = queue.into();
        self
    }

    /// See [`Claim::capabilities`].
    pub fn capabilities(
        mut self,
        capabilities: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.claim = self.claim.capabilities(capabilities);
        self
    }

    /// See [`Claim::eligible`].
    pub fn eligible<F: Future<Output = bool> + Send + 'static>(
        mut self,
        check: impl Fn(Task) -> F + Send + Sync + 'static,
    ) -> Self {
        self.claim = self.claim.eligible(check);
        self
    }

    /// The most handlers that run at once. Default: 10.
    pub fn concurrency(mut self, handlers: u32) -> Self {
        self.concurrency = handlers;
        self
    }

    /// The most tasks to claim ahead of a free slot. This makes short tasks much faster, but a
    /// more urgent task that arrives later waits behind them. Default: none.
    pub fn prefetch(mut self, tasks: u32) -> Self {
        self.prefetch = tasks;
        self
    }

    /// How long after this worker dies its tasks are taken back. While it lives, it renews their
    /// leases four times in this span. Default: 30 seconds.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.claim.lease = lease;
        self
    }

    /// Cancels a handler that runs for longer, and fails its task. A task's own
    /// [`timeout`](crate::NewTask::timeout) holds too. Default: none.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.handlers.timeout = Some(timeout);
        self
    }

    /// How long a [cancelled](Context::cancelled) handler may clean up before its future is
    /// dropped. Default: not at all.
    pub fn cancel_grace(mut self, grace: Duration) -> Self {
        self.handlers.cancel_grace = grace;
        self
    }

    /// How long a shutdown waits for running handlers before it cancels them. Default: 25 seconds.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.shutdown_grace = grace;
        self
    }

    /// How long an outcome waits for others to share its commit. Without it, a batch is whatever
    /// finished while the last one was being written. Default: not at all.
    pub fn linger(mut self, linger: Duration) -> Self {
        self.linger = linger;
        self
    }

    /// Whether the worker also runs [`Engine::start`], for each node. Turn it off if the application
    /// runs that on the same engines. Without either, an idle worker finds tasks only by polling.
    /// Default: yes.
    pub fn services(mut self, run: bool) -> Self {
        self.services = run;
        self
    }

    /// Checks the settings, and returns the claim that asks for what the handlers can take.
    pub(crate) fn checked_claim(&self) -> Result<Claim, Invalid> {
        Invalid::check_range("concurrency", 1..=1_000_000, self.concurrency)?;
        Invalid::check_range("prefetch", 0..=1_000_000, self.prefetch)?;
        duration::check("linger", self.linger, Duration::ZERO)?;
        duration::check("shutdown_grace", self.shutdown_grace, Duration::ZERO)?;
        self.handlers.check()?;
        let claim = self.claim.clone().types(self.handlers.type_filter());
        if self.nodes.is_empty() {
            return Err(Invalid::new("nodes", "a worker needs at least one"));
        }
        self.nodes.iter().try_for_each(|node| node.check(&claim))?;
        Ok(claim)
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Worker")
            .field("queue", &self.claim.queue)
            .field("nodes", &self.nodes.len())
            .field("concurrency", &self.concurrency)
            .field("prefetch", &self.prefetch)
            .finish_non_exhaustive()
    }
}
