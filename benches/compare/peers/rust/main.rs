//! The two measures for the crate graphile_worker. The only argument is the run's settings, as JSON.

use std::env;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, WorkerContext, WorkerOptions,
    WorkerUtils,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::sleep;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    measure: String,
    tasks: usize,
    enqueue_batch: usize,
    producers: usize,
    samples: usize,
    warm_up: usize,
    pause_ms: u64,
    concurrency: usize,
    local_queue: usize,
    local_queues: usize,
    batch_delay_ms: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Noop {
    n: usize,
}

#[derive(Debug)]
struct Ledger {
    runs: Vec<AtomicUsize>,
    started: AtomicUsize,
    /// Gets the time of every start in `latency`, but only of the first and last in `drain`.
    starts: UnboundedSender<Instant>,
    every_start: bool,
}

impl TaskHandler for Noop {
    const IDENTIFIER: &'static str = "noop";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        let ledger: &Arc<Ledger> = context.get_ext().expect("the worker has a ledger");
        ledger.runs[self.n].fetch_add(1, Ordering::Relaxed);
        let earlier = ledger.started.fetch_add(1, Ordering::Relaxed);
        if ledger.every_start || earlier == 0 || earlier + 1 == ledger.runs.len() {
            ledger.starts.send(Instant::now()).ok();
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let settings: Settings = serde_json::from_str(&env::args().nth(1).context("no settings")?)?;
    let pool = connect().await?;
    let options = WorkerOptions::default().pg_pool(pool.clone());
    let producer = options.define_job::<Noop>().init().await?.create_utils();
    let figures = match settings.measure.as_str() {
        "drain" => drain(&settings, &producer, &pool).await?,
        _ => latency(&settings, &producer, &pool).await?,
    };
    println!("{figures}");
    Ok(())
}

async fn drain(settings: &Settings, producer: &WorkerUtils, pool: &PgPool) -> Result<Value> {
    let (tasks, size) = (settings.tasks, settings.enqueue_batch);
    let began = Instant::now();
    let mut producers = JoinSet::new();
    for place in 0..settings.producers {
        let firsts = (place * size..tasks).step_by(size * settings.producers);
        let producer = producer.clone();
        producers.spawn(async move {
            let spec = JobSpec::default();
            for first in firsts {
                let numbers = first..tasks.min(first + size);
                let jobs: Vec<_> = numbers.map(|n| (Noop { n }, &spec)).collect();
                producer.add_jobs(&jobs).await?;
            }
            anyhow::Ok(())
        });
    }
    while let Some(produced) = producers.join_next().await {
        produced??;
    }
    let enqueue_per_s = tasks as f64 / began.elapsed().as_secs_f64();
    sqlx::raw_sql("VACUUM ANALYZE").execute(pool).await?;

    working(settings, tasks, async |starts| {
        let began = starts.recv().await.context("no first start")?;
        starts.recv().await.context("no last start")?;
        committed(pool).await?;
        let drain_per_s = tasks as f64 / began.elapsed().as_secs_f64();
        Ok(json!({ "enqueue_per_s": enqueue_per_s, "drain_per_s": drain_per_s }))
    })
    .await
}

async fn latency(settings: &Settings, producer: &WorkerUtils, pool: &PgPool) -> Result<Value> {
    let tasks = settings.warm_up + settings.samples;
    working(settings, tasks, async |starts| {
        sleep(Duration::from_millis(500)).await; // Until the worker listens.
        let mut waits = Vec::new();
        for n in 0..tasks {
            let began = Instant::now();
            producer.add_job(Noop { n }, JobSpec::default()).await?;
            waits.push(starts.recv().await.context("no start")? - began);
            sleep(Duration::from_millis(settings.pause_ms)).await;
        }
        committed(pool).await?;
        let waits = &mut waits[settings.warm_up..];
        waits.sort();
        let ms = |rank: usize| waits[(waits.len() * rank).div_ceil(100) - 1].as_secs_f64() * 1e3;
        Ok(json!({ "p50_ms": ms(50), "p99_ms": ms(99) }))
    })
    .await
}

/// Runs a worker on connections of its own, then checks that each task ran once.
async fn working(
    settings: &Settings,
    tasks: usize,
    measure: impl AsyncFnOnce(&mut UnboundedReceiver<Instant>) -> Result<Value>,
) -> Result<Value> {
    let (starts, mut heard) = unbounded_channel();
    let ledger = Arc::new(Ledger {
        runs: (0..tasks).map(|_| AtomicUsize::new(0)).collect(),
        started: AtomicUsize::new(0),
        starts,
        every_start: settings.measure == "latency",
    });
    let mut options = WorkerOptions::default()
        .pg_pool(connect().await?)
        .concurrency(settings.concurrency)
        .add_extension(ledger.clone())
        .define_job::<Noop>();
    if settings.local_queue > 0 {
        let queue = LocalQueueConfig::default().with_size(settings.local_queue);
        options = options
            .local_queue(queue.with_queue_count(settings.local_queues))
            .complete_job_batch_delay(Duration::from_millis(settings.batch_delay_ms));
    }
    let worker = Arc::new(options.init().await?);
    let running = tokio::spawn({
        let worker = worker.clone();
        async move { worker.run().await }
    });
    let figures = measure(&mut heard).await?;
    worker.request_shutdown();
    running.await??;
    for (n, runs) in ledger.runs.iter().enumerate() {
        let runs = runs.load(Ordering::Relaxed);
        ensure!(runs == 1, "task {n} ran {runs} times");
    }
    Ok(figures)
}

/// The same pool as Turnwise gets.
async fn connect() -> Result<PgPool> {
    let options = PgPoolOptions::new().test_before_acquire(false);
    Ok(options.connect(&env::var("DATABASE_URL")?).await?)
}

async fn committed(pool: &PgPool) -> Result<()> {
    const UNFINISHED: &str = "SELECT EXISTS (SELECT FROM graphile_worker._private_jobs)";
    while sqlx::query_scalar(UNFINISHED).fetch_one(pool).await? {
        sleep(Duration::from_millis(2)).await;
    }
    Ok(())
}
