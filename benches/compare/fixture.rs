//! The set-up that both benchmarks share: a server, a fresh schema, and ways to fill it.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, PgPool};
use turnwise::cluster::{Cluster, ClusterBuilder};
use turnwise::policy::Builtin;
use turnwise::{Claim, Engine, EngineBuilder, Failure, NewTask, Outcome, Payload, Task};

pub const TASK_TYPE: &str = "noop";

/// The payload of every task.
#[derive(Serialize, Deserialize)]
pub struct Numbered {
    pub n: usize,
}

/// A durable server, with the memory for a million tasks and no checkpoint in a short run.
pub fn cluster() -> ClusterBuilder {
    let builder = Cluster::builder().setting("shared_buffers", "1GB");
    builder.setting("max_wal_size", "4GB")
}

/// A host at its default settings, with a pool like that of `turnwise serve`.
pub async fn default_host(url: &str, schema: &str) -> Result<EngineBuilder> {
    let options = PgPoolOptions::new().test_before_acquire(false);
    Ok(Engine::builder(options.connect(url).await?).schema(schema))
}

/// A host that keeps no finished tasks.
pub async fn host(url: &str, schema: &str) -> Result<EngineBuilder> {
    Ok(default_host(url, schema).await?.retention(Duration::ZERO))
}

/// A host on an empty schema, which replaces any of that name.
pub async fn fresh(url: &str, schema: &str, policy: Builtin) -> Result<Engine> {
    drop_schema(url, schema).await?;
    let engine = host(url, schema).await?.migrate(true).build().await?;
    engine.use_policy(policy).await?;
    Ok(engine)
}

pub async fn drop_schema(url: &str, schema: &str) -> Result<()> {
    let pool = PgPool::connect(url).await?;
    execute(&pool, format!("DROP SCHEMA IF EXISTS {schema} CASCADE")).await
}

pub async fn execute(pool: &PgPool, sql: impl Into<String>) -> Result<()> {
    let sql = AssertSqlSafe(sql.into());
    sqlx::raw_sql(sql).execute(pool).await?;
    Ok(())
}

pub fn task(n: usize, tenant: usize) -> NewTask {
    NewTask::new(TASK_TYPE)
        .payload(Payload::new(&Numbered { n }).expect("a number is JSON"))
        .fairness_key(format!("tenant-{tenant}"))
}

/// Enqueues a task for each of `numbers`, `batch` to a call, with `producers` calls in flight.
pub async fn enqueue(
    engine: &Engine,
    numbers: Range<usize>,
    (batch, producers): (usize, usize),
    make: impl Fn(usize) -> NewTask,
) -> Result<()> {
    let batches = numbers.clone().step_by(batch).map(|first| {
        let numbers = first..numbers.end.min(first + batch);
        let tasks: Vec<_> = numbers.map(&make).collect();
        async move { engine.enqueue_all(&tasks).await.map(drop) }
    });
    let calls = stream::iter(batches).buffer_unordered(producers);
    Ok(calls.try_collect().await?)
}

/// The batch size and producers with which tables are filled.
pub const BULK: (usize, usize) = (5000, 2);

/// Queues `tasks` ready tasks, shared evenly among `keys` tenants (or one each, if those are more).
pub async fn fill(engine: &Engine, tasks: usize, keys: usize) -> Result<()> {
    // Neighbours share a tenant, so that a million tasks do not leave a million markers.
    let run = (tasks / keys).clamp(1, 10);
    enqueue(engine, 0..tasks, BULK, |n| task(n, n / run % keys)).await?;
    settle(engine).await
}

/// Does what upkeep and autovacuum would soon do, so that they do not do it during a measure.
pub async fn settle(engine: &Engine) -> Result<()> {
    engine.upkeep().await?;
    execute(engine.pool(), "VACUUM ANALYZE").await
}

/// Claims exactly `slots` tasks.
pub async fn claim(engine: &Engine, slots: u32) -> Result<Vec<Task>> {
    let tasks = engine.claim(&Claim::default().max(slots)).await?;
    let got = tasks.len();
    ensure!(got == slots as usize, "a claim of {slots} got {got} tasks");
    Ok(tasks)
}

pub async fn complete(engine: &Engine, tasks: &[Task]) -> Result<()> {
    let leases: Vec<_> = tasks.iter().map(Task::lease).collect();
    let results = engine.complete_all(&leases).await?;
    Ok(results.into_iter().collect::<Result<(), _>>()?)
}

/// Times a claim. Then it replaces the tasks with new ones, so that the backlog keeps its shape.
pub async fn time_claim(engine: &Engine, slots: u32) -> Result<Duration> {
    let began = Instant::now();
    let tasks = claim(engine, slots).await?;
    let took = began.elapsed();

    let successor = |old: &Task| task(0, 0).fairness_key(old.class());
    let successors: Vec<_> = tasks.iter().map(successor).collect();
    engine.enqueue_all(&successors).await?;
    complete(engine, &tasks).await?;
    Ok(took)
}

/// Fails `tasks` ready tasks, and returns once all their retries are due.
pub async fn make_retries_due(engine: &Engine, tasks: usize) -> Result<()> {
    let failure = Outcome::Fail(Failure::new("on purpose").retry_after(Duration::ZERO));
    let mut due = engine.now().await?;
    for first in (0..tasks).step_by(1000) {
        let claimed = claim(engine, (tasks - first).min(1000) as u32).await?;
        let fail = |task: &Task| (task.lease(), failure.clone());
        let outcomes: Vec<_> = claimed.iter().map(fail).collect();
        for failed in engine.record(&outcomes).await? {
            due = due.max(failed?.retry_at.unwrap_or(due));
        }
    }
    let wait = (due - engine.now().await?).to_std().unwrap_or_default();
    tokio::time::sleep(wait).await;
    Ok(())
}
