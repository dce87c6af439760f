//! The HTTP API and the console, as an axum [`Router`] that nests under any prefix.
//!
//! ```no_run
//! # async fn example(engine: turnwise::Engine, token: String) -> turnwise::Result<()> {
//! let _services = engine.start();
//! let api = turnwise::http::Api::new(engine).worker_token(token).router()?;
//! let app: axum::Router = axum::Router::new().nest("/jobs", api);
//! # Ok(()) }
//! ```
//!
//! Beside the engine's pool it keeps at most one connection of its own, with which it tells a busy
//! database from one that is down.

mod access;
mod cache;
mod console;
mod database;
mod fields;
mod metrics;
mod openapi;
mod operator;
mod problem;
mod request;
mod routes;
mod task_schema;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::FutureExt;
use futures_util::future::{self, BoxFuture, Shared};

use crate::admin::Request;
use crate::admin::measures::Measures;
use crate::model::{Invalid, duration};
use crate::{Engine, Result, store};
use access::{Access, Role};
use cache::Cached;
use database::Database;
use metrics::Metrics;
use problem::Problem;

/// Configures the API. Settings are checked by [`router`](Self::router).
///
/// With no token it admits every caller that addresses it by a loopback name or an
/// [allowed host](Self::allow_host), other than a page from another origin. Then it must listen on
/// loopback alone, or sit behind the application's own authentication.
///
/// Each role may have several tokens, separated by whitespace, so that one can be rotated.
#[must_use]
pub struct Api {
    engine: Engine,
    worker_token: Option<String>,
    viewer_token: Option<String>,
    admin_token: Option<String>,
    allowed_hosts: Vec<String>,
    limits: RequestLimits,
    shutdown: BoxFuture<'static, ()>,
}

#[derive(Debug, Clone, Copy)]
struct RequestLimits {
    bytes: usize,
    tasks: usize,
    wait: Duration,
    timeout: Duration,
}

/// What the handlers share.
struct Server {
    engine: Engine,
    access: Access,
    limits: RequestLimits,
    database: Database,
    measures: Cached<Measures>,
    metrics: Metrics,
    shutdown: Shared<BoxFuture<'static, ()>>,
}

impl Server {
    /// Runs an operator's request that only reads.
    async fn send<R: Request>(&self, request: &R) -> Result<R::Reply, Problem> {
        self.database.run(request.run(&self.engine)).await
    }

    /// Runs an operator's request, and attributes the events that it causes to `role`.
    async fn send_as<R: Request>(&self, role: Role, request: &R) -> Result<R::Reply, Problem> {
        store::attributed_to(role, self.send(request)).await
    }
}

impl Api {
    /// An API over `engine`. It does not [start](Engine::start) the engine's services.
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            worker_token: None,
            viewer_token: None,
            admin_token: None,
            allowed_hosts: Vec::new(),
            limits: RequestLimits {
                bytes: 16 << 20,
                tasks: 10_000,
                wait: Duration::from_mins(5),
                timeout: Duration::from_secs(30),
            },
            shutdown: future::pending().boxed(),
        }
    }

    /// The bearer token that may enqueue, claim, report outcomes and read.
    pub fn worker_token(mut self, token: impl Into<String>) -> Self {
        self.worker_token = Some(token.into());
        self
    }

    /// The bearer token that may read whatever an admin may, and change nothing.
    pub fn viewer_token(mut self, token: impl Into<String>) -> Self {
        self.viewer_token = Some(token.into());
        self
    }

    /// The bearer token that may do anything.
    pub fn admin_token(mut self, token: impl Into<String>) -> Self {
        self.admin_token = Some(token.into());
        self
    }

    /// Without tokens, also answers requests that name this host, on any port.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.allowed_hosts.push(host.into());
        self
    }

    /// The largest request body. Default: 16 MiB. An admin's request may carry a component on top of it.
    pub fn max_request_bytes(mut self, bytes: usize) -> Self {
        self.limits.bytes = bytes;
        self
    }

    /// The most tasks or outcomes in one request. Default: 10,000.
    pub fn max_request_tasks(mut self, tasks: usize) -> Self {
        self.limits.tasks = tasks;
        self
    }

    /// The longest `wait` that a claim may ask for. Default: 5 minutes.
    pub fn max_wait(mut self, wait: Duration) -> Self {
        self.limits.wait = wait;
        self
    }

    /// How long a body may take to arrive, and the database to do a request's work, a claim's
    /// `wait` aside. Default: 30 seconds.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = timeout;
        self
    }

    /// Once `signal` completes, waiting claims return no tasks and new ones get 503, so that the
    /// server's graceful shutdown need not sit out a long poll. Outcomes are still recorded.
    pub fn shutdown(mut self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        self.shutdown = signal.boxed();
        self
    }

    /// The routes, for an application with any state `S`.
    pub fn router<S>(self) -> Result<Router<S>> {
        let limits = self.limits;
        Invalid::check_range("max_request_bytes", 1..=1 << 30, limits.bytes)?;
        Invalid::check_range("max_request_tasks", 1..=1_000_000, limits.tasks)?;
        duration::check("max_wait", limits.wait, Duration::ZERO)?;
        duration::check_positive("request_timeout", limits.timeout)?;
        let tokens = [
            (Role::Admin, self.admin_token),
            (Role::Viewer, self.viewer_token),
            (Role::Worker, self.worker_token),
        ];
        let server = Server {
            access: Access::new(&tokens, self.allowed_hosts)?,
            database: Database::new(self.engine.clone(), limits.timeout),
            engine: self.engine,
            limits,
            measures: Cached::default(),
            metrics: Metrics::default(),
            shutdown: self.shutdown.shared(),
        };
        Ok(routes::router(Arc::new(server)))
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Api")
            .field("engine", &self.engine)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
