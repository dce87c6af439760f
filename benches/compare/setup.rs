//! The flags, schemas and arithmetic that the measures share.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use sqlx::{AssertSqlSafe, PgPool};
use turnwise::policy::Builtin;
use turnwise::{Engine, QueueStatus, parse_duration};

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
    #[arg(long, default_value_t = 100, value_parser = positive())]
    pub keys: usize,
}

pub fn builtin(name: &str) -> Result<Builtin, &'static str> {
    Builtin::from_name(name).ok_or("expected php-compat, earliest-deadline or fair-share")
}

pub fn positive() -> RangedU64ValueParser<usize> {
    (1..).into()
}

pub fn duration(text: &str) -> Result<Duration, turnwise::Invalid> {
    parse_duration("duration", text)
}

/// A bare number, as the peers take it.
pub fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// A host on an empty [`SCHEMA`], with nothing left of an earlier measure for autovacuum to do.
pub async fn fresh(url: &str, policy: Builtin) -> Result<Engine> {
    fixture::drop_schema(url, SMALL_SCHEMA).await?;
    fixture::fresh(url, SCHEMA, policy).await
}

/// Waits until so many started hosts report in, which they do once they have compiled their policies.
pub async fn wait_for_hosts(engine: &Engine, hosts: usize) -> Result<()> {
    let began = Instant::now();
    loop {
        let reports = engine.hosts().await?;
        let names: HashSet<_> = reports.iter().map(|report| &report.host).collect();
        if names.len() >= hosts {
            return Ok(());
        }
        ensure!(began.elapsed().as_secs() < 60, "a host did not start");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// How many tasks have no committed completion.
pub async fn unfinished(engine: &Engine) -> Result<usize> {
    let live = |queue: &QueueStatus| {
        queue.ready + queue.delayed + queue.running + queue.retry_wait + queue.parked
    };
    Ok(engine.queues().await?.iter().map(live).sum::<u64>() as usize)
}

pub async fn wait_while(pool: &PgPool, condition: &str, pause: Duration) -> Result<()> {
    let query = || sqlx::query_scalar(AssertSqlSafe(condition));
    while query().fetch_one(pool).await? {
        tokio::time::sleep(pause).await;
    }
    Ok(())
}

/// How many rows of the table `tasks` meet `condition`.
pub async fn count_rows(pool: &PgPool, condition: &str) -> Result<usize> {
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
