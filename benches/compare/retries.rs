//! How fast the background scan works off a backlog of due retries.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use crate::fixture;
use crate::setup::{self, SCHEMA, Tenants, per_second, positive};

#[derive(Args)]
pub struct Retries {
    #[command(flatten)]
    tenants: Tenants,
    /// Due retries
    #[arg(long, default_value_t = 100_000, value_parser = positive())]
    tasks: usize,
    /// Retries in one pass [default: the engine's]
    #[arg(long)]
    scan_batch: Option<u32>,
}

impl Retries {
    pub async fn run(self, url: &str) -> Result<Value> {
        let producer = setup::fresh(url, self.tenants.policy).await?;
        let mut host = fixture::host(url, SCHEMA).await?;
        if let Some(retries) = self.scan_batch {
            host = host.scan_batch(retries);
        }
        let engine = host.build().await?;
        let warming_up = engine.start();
        setup::wait_for_hosts(&engine, 1).await?;
        warming_up.shutdown().await;

        fixture::fill(&producer, self.tasks, self.tenants.keys).await?;
        fixture::make_retries_due(&producer, self.tasks).await?;
        fixture::settle(&producer).await?;

        let began = Instant::now();
        let services = engine.start();
        // From the end of the index, where the rows that go last are, so that watching costs little.
        let waiting = format!("SELECT max(task_id) IS NOT NULL FROM {SCHEMA}.retries");
        setup::wait_while(producer.pool(), &waiting, Duration::from_millis(20)).await?;
        let scan_per_s = per_second(self.tasks, began);
        services.shutdown().await;

        let ready = setup::count_rows(producer.pool(), "state = 'ready'").await?;
        ensure!(ready == self.tasks, "only {ready} retries were offered");
        Ok(json!({ "scan_per_s": scan_per_s }))
    }
}
