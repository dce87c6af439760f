//! The crate graphile_worker as a peer.

use std::env;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, WorkerContext, WorkerOptions,
    WorkerUtils,
};
use measure::{Ledger, Peer};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

#[derive(Deserialize)]
struct Settings {
    pool: u32,
    concurrency: usize,
    local_queue: usize,
    local_queues: usize,
    /// With none, each completion is written by itself.
    batch_delay_ms: Option<u64>,
    /// With no local queue, a worker takes one job for each notice or poll.
    poll_ms: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Noop {
    n: usize,
}

impl TaskHandler for Noop {
    const IDENTIFIER: &'static str = "noop";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        let ledger: &Arc<Ledger> = context.get_ext().expect("the worker has a ledger");
        ledger.record(self.n);
    }
}

struct GraphileWorker {
    settings: Settings,
    pool: PgPool,
    producer: WorkerUtils,
}

#[tokio::main]
async fn main() -> Result<()> {
    let settings = measure::settings()?;
    let pool = connect(&settings).await?;
    let options = WorkerOptions::default().pg_pool(pool.clone());
    let producer = options.define_job::<Noop>().init().await?.create_utils();
    let peer = GraphileWorker {
        settings,
        pool,
        producer,
    };
    measure::measure(peer).await
}

/// As for Turnwise, no connection is tested before use.
async fn connect(settings: &Settings) -> Result<PgPool> {
    let options = PgPoolOptions::new().max_connections(settings.pool);
    let options = options.test_before_acquire(false);
    Ok(options.connect(&env::var("DATABASE_URL")?).await?)
}

impl Peer for GraphileWorker {
    async fn enqueue(&self, n: usize) -> Result<()> {
        let spec = JobSpec::default();
        self.producer.add_job(Noop { n }, spec).await?;
        Ok(())
    }

    async fn enqueue_all(&self, numbers: Range<usize>) -> Result<()> {
        let spec = JobSpec::default();
        let jobs: Vec<_> = numbers.map(|n| (Noop { n }, &spec)).collect();
        self.producer.add_jobs(&jobs).await?;
        Ok(())
    }

    async fn work<T>(
        &self,
        ledger: Arc<Ledger>,
        measure: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let settings = &self.settings;
        let mut options = WorkerOptions::default()
            .pg_pool(connect(settings).await?)
            .concurrency(settings.concurrency)
            .add_extension(ledger)
            .define_job::<Noop>();
        if settings.local_queue > 0 {
            let queue = LocalQueueConfig::default().with_size(settings.local_queue);
            options = options.local_queue(queue.with_queue_count(settings.local_queues));
        }
        if let Some(delay) = settings.batch_delay_ms {
            options = options.complete_job_batch_delay(Duration::from_millis(delay));
        }
        if let Some(poll) = settings.poll_ms {
            options = options.poll_interval(Duration::from_millis(poll));
        }
        let worker = Arc::new(options.init().await?);
        let running = tokio::spawn({
            let worker = worker.clone();
            async move { worker.run().await }
        });
        let figures = measure.await?;
        worker.request_shutdown();
        running.await??;
        Ok(figures)
    }

    async fn finished(&self, enqueued: usize) -> Result<usize> {
        let count = sqlx::query_scalar("SELECT count(*) FROM graphile_worker._private_jobs");
        let unfinished: i64 = count.fetch_one(&self.pool).await?;
        Ok(enqueued - unfinished as usize)
    }

    async fn execute(&self, sql: &'static str) -> Result<()> {
        sqlx::raw_sql(sql).execute(&self.pool).await?;
        Ok(())
    }
}
