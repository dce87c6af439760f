//! From the enqueue call to the handler's start, on an idle queue.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::sleep;

use crate::fixture;
use crate::ledger::Ledger;
use crate::setup::{self, Tenants, percentile_ms, positive};
use crate::workers::Workers;

#[derive(Args)]
// Like the peers, an idle worker batches nothing.
#[command(
    mut_arg("concurrency", |flag| flag.default_value("1")),
    mut_arg("prefetch", |flag| flag.default_value("0")),
    mut_arg("linger", |flag| flag.default_value("0s"))
)]
pub struct Latency {
    #[command(flatten)]
    tenants: Tenants,
    /// Tasks that are timed
    #[arg(long, default_value_t = 300, value_parser = positive())]
    samples: usize,
    /// Tasks before those
    #[arg(long, default_value_t = 30)]
    warm_up: usize,
    /// The rest after each task
    #[arg(long, default_value_t = 10)]
    pause_ms: u64,
    #[command(flatten)]
    workers: Workers,
}

impl Latency {
    pub async fn run(self, url: &str) -> Result<Value> {
        let tasks = self.warm_up + self.samples;
        let producer = setup::fresh(url, self.tenants.policy).await?;
        let ledger = Ledger::default();
        let (started, mut starts) = unbounded_channel();
        let record = ledger.handler();
        let handler = move |n| {
            let _heard_or_not = started.send(Instant::now());
            record(n);
        };

        let sampled = async {
            sleep(Duration::from_millis(500)).await; // Until the worker listens.
            let mut waits = Vec::new();
            for n in 0..tasks {
                let task = fixture::task(n, n % self.tenants.keys);
                let began = Instant::now();
                producer.enqueue(&task).await?;
                waits.push(starts.recv().await.context("the worker is gone")? - began);
                sleep(Duration::from_millis(self.pause_ms)).await;
            }
            setup::committed(producer.pool()).await?;
            Ok(waits)
        };
        let mut waits = self.workers.beside(url, handler, sampled).await?;
        ledger.check_each_ran_once(tasks)?;
        let waits = &mut waits[self.warm_up..];
        Ok(json!({ "p50_ms": percentile_ms(waits, 50), "p99_ms": percentile_ms(waits, 99) }))
    }
}
