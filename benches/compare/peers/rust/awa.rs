//! The crate awa as a peer, on the append-only storage that a new installation gets.

use std::env;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use awa::model::insert::params_with;
use awa::{Client, InsertOpts, JobArgs, JobResult, QueueConfig, QueueStorage, QueueStorageConfig};
use measure::{Ledger, Peer};
use serde::{Deserialize, Serialize};
use sqlx08::PgPool;
use sqlx08::postgres::PgPoolOptions;

const QUEUE: &str = "default";

#[derive(Deserialize)]
struct Settings {
    pool: u32,
    concurrency: u32,
    claimers: u16,
    claim_batch: usize,
    /// With 0, one row records a whole claim. Heartbeats still rescue the jobs of a dead worker.
    deadline_s: u64,
}

#[derive(Serialize, Deserialize, JobArgs)]
struct Noop {
    n: usize,
}

struct Awa {
    settings: Settings,
    pool: PgPool,
    storage: QueueStorage,
}

#[tokio::main]
async fn main() -> Result<()> {
    let settings = measure::settings()?;
    let pool = connect(&settings).await?;
    awa::migrations::run(&pool).await?;
    let storage = QueueStorage::new(QueueStorageConfig::default())?;
    storage.install(&pool).await?;
    let peer = Awa {
        settings,
        pool,
        storage,
    };
    measure::measure(peer).await
}

/// As for Turnwise, no connection is tested before use.
async fn connect(settings: &Settings) -> Result<PgPool> {
    let options = PgPoolOptions::new().max_connections(settings.pool);
    let options = options.test_before_acquire(false);
    Ok(options.connect(&env::var("DATABASE_URL")?).await?)
}

impl Peer for Awa {
    async fn enqueue(&self, n: usize) -> Result<()> {
        awa::insert(&self.pool, &Noop { n }).await?;
        Ok(())
    }

    async fn enqueue_all(&self, numbers: Range<usize>) -> Result<()> {
        let jobs = numbers.map(|n| params_with(&Noop { n }, InsertOpts::default()));
        let jobs: Vec<_> = jobs.collect::<Result<_, _>>()?;
        self.storage.enqueue_params_copy(&self.pool, &jobs).await?;
        Ok(())
    }

    async fn work<T>(
        &self,
        ledger: Arc<Ledger>,
        measure: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let settings = &self.settings;
        let queue = QueueConfig {
            max_workers: settings.concurrency,
            claimers: settings.claimers,
            claim_batch_size: settings.claim_batch,
            deadline_duration: Duration::from_secs(settings.deadline_s),
            ..QueueConfig::default()
        };
        let client = Client::builder(connect(settings).await?)
            .queue(QUEUE, queue)
            .register(move |Noop { n }, _| {
                ledger.record(n);
                async { Ok(JobResult::Completed) }
            })
            .build()?;
        client.start().await?;
        let figures = measure.await?;
        client.shutdown(Duration::from_secs(30)).await;
        Ok(figures)
    }

    async fn finished(&self, _enqueued: usize) -> Result<usize> {
        let counts = self.storage.queue_counts(&self.pool, QUEUE).await?;
        Ok(counts.terminal as usize)
    }

    async fn execute(&self, sql: &'static str) -> Result<()> {
        sqlx08::raw_sql(sql).execute(&self.pool).await?;
        Ok(())
    }
}
