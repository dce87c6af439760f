//! Claims, enqueues and passes of the retry scan, on a private, durable Postgres.
//!
//! `TURNWISE_BENCH_BACKLOG=1000000` sets the backlog under the claims, which is otherwise 10,000.

#[path = "compare/fixture.rs"]
mod fixture;

use std::cell::LazyCell;
use std::env;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, SamplingMode, Throughput};
use tokio::runtime::Runtime;
use turnwise::Engine;
use turnwise::cluster::Cluster;
use turnwise::policy::Builtin;

const SCHEMA: &str = "turnwise_bench";

/// The engine's default.
const SCAN_BATCH: usize = 32;

struct Bench {
    runtime: Runtime,
    cluster: Cluster,
    backlog: usize,
}

fn main() -> Result<()> {
    let backlog = match env::var("TURNWISE_BENCH_BACKLOG") {
        Ok(text) => (text.parse().ok().filter(|&tasks| tasks >= 100))
            .context("TURNWISE_BENCH_BACKLOG must be a whole number, 100 or more")?,
        Err(_) if env::args().any(|word| word == "--bench") => 10_000,
        // `cargo test` runs each benchmark once, only to see that it works.
        Err(_) => 200,
    };
    let bench = Bench {
        runtime: Runtime::new()?,
        cluster: fixture::cluster().start()?,
        backlog,
    };
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    bench.claims(&mut criterion);
    bench.enqueues(&mut criterion);
    bench.retry_scan(&mut criterion);
    criterion.final_summary();
    Ok(())
}

impl Bench {
    fn claims(&self, criterion: &mut Criterion) {
        use Builtin::{EarliestDeadline, FairShare, PhpCompat};
        for keys in [10, 100_000] {
            let name = format!("claim/{}-tasks/{keys}-keys", self.backlog);
            let mut group = group(criterion, &name);
            // Lazy, so that a backlog is filled only if the filter selects a benchmark on it.
            let filled = LazyCell::new(|| self.filled(self.backlog, keys));
            for policy in [FairShare, PhpCompat, EarliestDeadline] {
                let engine = LazyCell::new(|| {
                    let bound = self.runtime.block_on(filled.use_policy(policy));
                    bound.expect("a built-in policy binds");
                    &*filled
                });
                for slots in [1, 100] {
                    let id = BenchmarkId::new(policy.name(), slots);
                    let step = async |engine: &&Engine| fixture::time_claim(engine, slots).await;
                    self.time(&mut group, id, slots as usize, &engine, step);
                }
            }
        }
    }

    fn enqueues(&self, criterion: &mut Criterion) {
        let mut group = group(criterion, "enqueue");
        for size in [1, 100, 1000] {
            let engine = LazyCell::new(|| self.filled(0, 10));
            let tasks: Vec<_> = (0..size).map(|n| fixture::task(n, n % 10)).collect();
            let step = async |engine: &Engine| {
                let began = Instant::now();
                engine.enqueue_all(&tasks).await?;
                Ok(began.elapsed())
            };
            let id = BenchmarkId::from_parameter(size);
            self.time(&mut group, id, size, &engine, step);
        }
    }

    fn retry_scan(&self, criterion: &mut Criterion) {
        let mut group = group(criterion, "retry-scan");
        let engine = LazyCell::new(|| self.filled(0, 10));
        for due in [0, SCAN_BATCH] {
            let step = async |engine: &Engine| {
                let task = |n| fixture::task(n, n % 10);
                fixture::enqueue(engine, 0..due, fixture::BULK, task).await?;
                fixture::make_retries_due(engine, due).await?;

                let began = Instant::now();
                let offered = engine.scan().await?.offered;
                let took = began.elapsed();

                ensure!(offered as usize == due, "{offered} of {due} were offered");
                if offered > 0 {
                    fixture::complete(engine, &fixture::claim(engine, offered).await?).await?;
                }
                Ok(took)
            };
            let id = BenchmarkId::new("due", due);
            self.time(&mut group, id, due.max(1), &engine, step);
        }
    }

    fn filled(&self, tasks: usize, keys: usize) -> Engine {
        let filled = self.runtime.block_on(async {
            let engine = fixture::fresh(self.cluster.url(), SCHEMA, Builtin::FairShare).await?;
            fixture::fill(&engine, tasks, keys).await?;
            anyhow::Ok(engine)
        });
        filled.expect("the tables fill")
    }

    /// Each `step` returns the time of the part that counts.
    fn time<T>(
        &self,
        group: &mut BenchmarkGroup<WallTime>,
        id: BenchmarkId,
        tasks: usize,
        subject: &LazyCell<T, impl FnOnce() -> T>,
        step: impl AsyncFn(&T) -> Result<Duration>,
    ) {
        group.throughput(Throughput::Elements(tasks as u64));
        group.bench_function(id, |bencher| {
            let subject = LazyCell::force(subject);
            let once = || self.runtime.block_on(step(subject)).expect("a step works");
            bencher.iter_custom(|steps| (0..steps).map(|_| once()).sum());
        });
    }
}

fn group<'a>(criterion: &'a mut Criterion, name: &str) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group
}
