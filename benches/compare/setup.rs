//! The flags, schemas and arithmetic that the measures share.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use sqlx::{AssertSqlSafe, PgPool};
use turnwise::policy::Builtin;
use turnwise::{Engine, Services};

use crate::fixture;

pub const SCHEMA: &str = "turnwise_bench";
/// For the measures that compare a large table with a small one.
pub const SMALL_SCHEMA: &str = "turnwise_bench_small";

#[derive(Args)]
pub struct Tenants {
    /// The fairness policy
    #[arg(long, default_value = "fair-share", value_parser = builtin)]
    pub policy: Builtin,
    /// How many fairness keys share the tasks
    #[arg(long, default_value_t = 10, value_parser = positive())]
    pub keys: usize,
}

#[derive(Args)]
pub struct Bulk {
    /// Tasks to enqueue, then drain
    #[arg(long, default_value_t = 100_000, value_parser = positive())]
    pub tasks: usize,
    /// Tasks in one enqueue call
    #[arg(long, default_value_t = fixture::BULK.0, value_parser = positive())]
    pub enqueue_batch: usize,
    /// Enqueue calls in flight
    #[arg(long, default_value_t = fixture::BULK.1, value_parser = positive())]
    pub producers: usize,
}

pub fn builtin(name: &str) -> Result<Builtin, &'static str> {
    Builtin::from_name(name).ok_or("expected php-compat, earliest-deadline or fair-share")
}

pub fn positive() -> RangedU64ValueParser<usize> {
    (1..).into()
}

/// A host on an empty [`SCHEMA`], with nothing left of an earlier measure for autovacuum to do.
pub async fn fresh(url: &str, policy: Builtin) -> Result<Engine> {
    fixture::drop_schema(url, SMALL_SCHEMA).await?;
    fixture::fresh(url, SCHEMA, policy).await
}

/// Starts a host, and waits until it reports in, which it does once it has compiled its policies.
pub async fn start(engine: &Engine) -> Result<Services> {
    let services = engine.start();
    let began = Instant::now();
    while engine.hosts().await?.is_empty() {
        ensure!(began.elapsed().as_secs() < 60, "the host did not start");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(services)
}

/// Returns once every completion is committed, which leaves the table `tasks` empty.
pub async fn committed(pool: &PgPool) -> Result<()> {
    let unfinished = format!("SELECT EXISTS (SELECT FROM {SCHEMA}.tasks)");
    wait_while(pool, &unfinished, Duration::from_millis(2)).await
}

pub async fn wait_while(pool: &PgPool, condition: &str, pause: Duration) -> Result<()> {
    let query = || sqlx::query_scalar(AssertSqlSafe(condition));
    while query().fetch_one(pool).await? {
        tokio::time::sleep(pause).await;
    }
    Ok(())
}

/// How many tasks are not finished, of those that meet `condition`.
pub async fn count_tasks(pool: &PgPool, condition: &str) -> Result<usize> {
    let count = format!("SELECT count(*) FROM {SCHEMA}.tasks WHERE {condition}");
    let query = sqlx::query_scalar::<_, i64>(AssertSqlSafe(count));
    Ok(query.fetch_one(pool).await? as usize)
}

pub fn per_second(tasks: usize, since: Instant) -> f64 {
    tasks as f64 / since.elapsed().as_secs_f64()
}

/// By nearest rank.
pub fn percentile_ms(times: &mut [Duration], rank: usize) -> f64 {
    times.sort_unstable();
    times[(times.len() * rank).div_ceil(100) - 1].as_secs_f64() * 1e3
}

/// The median times of two things, in ms. They take turns, so that noise falls on both alike.
pub async fn medians_ms(
    samples: usize,
    first: impl AsyncFn() -> Result<Duration>,
    second: impl AsyncFn() -> Result<Duration>,
) -> Result<(f64, f64)> {
    const WARM_UP: usize = 5;
    let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
    for _ in 0..WARM_UP + samples {
        firsts.push(first().await?);
        seconds.push(second().await?);
    }
    let median = |times: &mut [Duration]| percentile_ms(&mut times[WARM_UP..], 50);
    Ok((median(&mut firsts), median(&mut seconds)))
}
