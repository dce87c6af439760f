//! From the enqueue call to the handler's start, on an idle queue.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{sleep, timeout};

use crate::fixture;
use crate::ledger::{Ledger, PATIENCE};
use crate::setup::{self, Tenants, percentile_ms, seconds};
use crate::workers::Workers;

#[derive(Args)]
pub struct Latency {
    #[command(flatten)]
    tenants: Tenants,
    /// For how long one task after another is timed
    #[arg(long, default_value = "5", value_parser = seconds)]
    seconds: Duration,
    /// Tasks before those
    #[arg(long, default_value_t = 20)]
    warm_up: usize,
    /// The rest after each task
    #[arg(long, default_value_t = 10)]
    pause_ms: u64,
    #[command(flatten)]
    workers: Workers,
}

impl Latency {
    pub async fn run(self, url: &str) -> Result<Value> {
        let producer = setup::fresh(url, self.tenants.policy).await?;
        let ledger = Ledger::default();
        let (started, mut starts) = unbounded_channel();
        let record = ledger.handler();
        let handler = Arc::new(move |n| {
            let _heard_or_not = started.send(Instant::now());
            record(n);
        });

        let mut sample = async |n| {
            let task = fixture::task(n, n % self.tenants.keys);
            let began = Instant::now();
            producer.enqueue(&task).await?;
            let start = timeout(PATIENCE, starts.recv()).await.ok().flatten();
            let wait = start.context("a task did not start")? - began;
            sleep(Duration::from_millis(self.pause_ms)).await;
            anyhow::Ok(wait)
        };
        let sampled = async {
            sleep(Duration::from_millis(200)).await; // Until the worker listens.
            for n in 0..self.warm_up {
                sample(n).await?;
            }
            let (began, mut waits) = (Instant::now(), Vec::new());
            while waits.is_empty() || began.elapsed() < self.seconds {
                waits.push(sample(self.warm_up + waits.len()).await?);
            }
            Ok((waits, began.elapsed()))
        };
        let (mut waits, took) = self.workers.beside(url, handler, sampled).await?;
        let tasks = self.warm_up + waits.len();
        ledger.check_each_ran_once(tasks - setup::unfinished(&producer).await?)?;
        Ok(json!({
            "samples": waits.len(),
            "p50_ms": percentile_ms(&mut waits, 50),
            "p99_ms": percentile_ms(&mut waits, 99),
            "timed_s": took.as_secs_f64(),
        }))
    }
}
