//! The worker runtime, and the other ways in which a server hosts Turnwise.

mod axum_app;
mod citus;
mod command;
mod drain;
mod handlers;
mod leases;
mod nodes;
mod notices;
mod own_tables;
mod services;
mod shutdown;
mod silence;
mod sql_enqueue;
mod sql_properties;
mod suspects;
mod wakeups;

use std::future::pending;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Executor, PgPool};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use turnwise::worker::{Context, Worker};
use turnwise::{Engine, Failure, Task, TaskState};

use crate::support::database::{database_url, unique_schema};
use crate::support::harness::eventually;

/// Longer than any test may take, so that whatever is set to it never happens.
const NEVER: Duration = Duration::from_secs(3600);

/// A worker that runs beside the test.
struct Started {
    stop: Option<oneshot::Sender<()>>,
    running: JoinHandle<turnwise::Result<()>>,
}

impl Started {
    fn new(worker: Worker) -> Self {
        let (stop, stopped) = oneshot::channel();
        Self {
            stop: Some(stop),
            running: tokio::spawn(worker.run(async { stopped.await.unwrap_or_default() })),
        }
    }

    fn ask_to_stop(&mut self) {
        self.stop = None;
    }

    async fn stop(mut self) {
        self.ask_to_stop();
        self.running.await.unwrap().unwrap();
    }
}

/// One call of a handler, which lasts until the test ends it.
struct Call {
    context: Context,
    result: oneshot::Sender<Result<(), Failure>>,
}

impl Call {
    fn id(&self) -> i64 {
        self.context.task().id
    }

    fn succeed(self) {
        self.result.send(Ok(())).unwrap();
    }

    /// Ends when the worker has dropped the handler's future.
    async fn dropped(&mut self) {
        soon(self.result.closed()).await;
    }
}

/// The calls of a handler, in the order that they started.
struct Calls(mpsc::UnboundedReceiver<Call>);

impl Calls {
    /// Starts `worker` with a handler that the test steers.
    fn of(worker: Worker) -> (Started, Self) {
        let (calls, received) = mpsc::unbounded_channel();
        let worker = worker.handle_others(move |context| {
            let (result, given) = oneshot::channel();
            let _ = calls.send(Call { context, result });
            async {
                match given.await {
                    Ok(result) => result,
                    Err(_) => pending().await,
                }
            }
        });
        (Started::new(worker), Self(received))
    }

    async fn next(&mut self) -> Call {
        soon(self.0.recv()).await.unwrap()
    }
}

/// The limit only ends a failing test.
async fn soon<T>(event: impl Future<Output = T>) -> T {
    let limited = tokio::time::timeout(Duration::from_secs(120), event);
    limited.await.expect("gave up waiting")
}

async fn reaches(engine: &Engine, id: i64, state: TaskState) -> Task {
    let arrived = async || engine.task(id).await.unwrap().state == state;
    eventually(&format!("task {id} is {state}"), arrived).await;
    engine.task(id).await.unwrap()
}

/// A pool whose search path is a new schema.
async fn private_pool() -> PgPool {
    let (schema, options) = (
        unique_schema(),
        database_url().parse::<PgConnectOptions>().unwrap(),
    );
    let pool = PgPool::connect_with(options.options([("search_path", &schema)]));
    let pool = pool.await.unwrap();
    pool.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}")))
        .await
        .unwrap();
    pool
}
