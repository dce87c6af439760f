//! Enqueue beside drain, over time: left alone, and under an old snapshot.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use turnwise::Engine;

use crate::fixture;
use crate::ledger::Ledger;
use crate::setup::{self, Tenants, duration, per_second, positive};
use crate::workers::Workers;

/// The share of its earlier rate at which a queue counts as recovered.
const RECOVERED: f64 = 0.9;

#[derive(Args)]
struct Load {
    #[command(flatten)]
    tenants: Tenants,
    /// The producer waits while this many tasks have not started
    #[arg(long, default_value_t = 10_000, value_parser = positive())]
    backlog: usize,
    /// Tasks in one enqueue call
    #[arg(long, default_value_t = 1000, value_parser = positive())]
    enqueue_batch: usize,
    #[command(flatten)]
    workers: Workers,
}

#[derive(Args)]
pub struct Soak {
    /// The length of each of the five windows
    #[arg(long, default_value = "60s", value_parser = duration)]
    window: Duration,
    #[command(flatten)]
    load: Load,
}

impl Soak {
    pub async fn run(self, url: &str) -> Result<Value> {
        let measure = async |producer: &mut Producer<'_>| {
            let rates = producer.windows(5, self.window).await?;
            Ok(json!({ "first_per_s": rates[0], "last_per_s": rates[4], "windows_per_s": rates }))
        };
        self.load.run(url, measure).await
    }
}

#[derive(Args)]
pub struct Snapshot {
    /// The span over which each rate is taken
    #[arg(long, default_value = "5s", value_parser = duration)]
    window: Duration,
    /// The windows for which the snapshot stays open
    #[arg(long, default_value_t = 12, value_parser = positive())]
    held: usize,
    /// The most windows to wait for recovery
    #[arg(long, default_value_t = 0)]
    released: usize,
    #[command(flatten)]
    load: Load,
}

impl Snapshot {
    pub async fn run(self, url: &str) -> Result<Value> {
        let measure = async |producer: &mut Producer<'_>| {
            let _warm_up = producer.window(self.window / 4).await?;
            let before = producer.window(self.window).await?;

            let pool = producer.engine.pool();
            let mut old = pool
                .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ")
                .await?;
            sqlx::query("SELECT 1").execute(&mut *old).await?;
            let held = producer.windows(self.held, self.window).await?;
            old.rollback().await?;

            let (began, mut released, mut recovery_s) = (Instant::now(), Vec::new(), None);
            while recovery_s.is_none() && released.len() < self.released {
                let rate = producer.window(self.window).await?;
                recovery_s = (rate >= before * RECOVERED).then(|| began.elapsed().as_secs_f64());
                released.push(rate);
            }
            Ok(json!({
                "before_per_s": before,
                "held_per_s": held.last(),
                "released_per_s": released.last(),
                "recovery_s": recovery_s,
                "held_windows_per_s": held,
                "released_windows_per_s": released,
            }))
        };
        self.load.run(url, measure).await
    }
}

impl Load {
    async fn run(
        &self,
        url: &str,
        measure: impl AsyncFnOnce(&mut Producer<'_>) -> Result<Value>,
    ) -> Result<Value> {
        let ledger = Ledger::default();
        let mut producer = Producer {
            load: self,
            engine: setup::fresh(url, self.tenants.policy).await?,
            ledger: &ledger,
            enqueued: 0,
        };
        let measured = measure(&mut producer);
        let figures = self.workers.beside(url, ledger.handler(), measured).await?;
        let left = setup::unfinished(&producer.engine).await?;
        ledger.check_each_ran_once(producer.enqueued - left)?;
        Ok(figures)
    }
}

/// Enqueues as fast as the workers keep up.
struct Producer<'a> {
    load: &'a Load,
    engine: Engine,
    ledger: &'a Ledger,
    enqueued: usize,
}

impl Producer<'_> {
    async fn windows(&mut self, count: usize, length: Duration) -> Result<Vec<f64>> {
        let mut rates = Vec::new();
        for _ in 0..count {
            rates.push(self.window(length).await?);
        }
        Ok(rates)
    }

    /// Produces for `length`, and returns the starts per second. A worker holds a bounded number of
    /// tasks, so they keep step with completions, and to count those would scan every dead row.
    async fn window(&mut self, length: Duration) -> Result<f64> {
        let (batch, keys) = (self.load.enqueue_batch, self.load.tenants.keys);
        let (began, earlier) = (Instant::now(), self.ledger.total());
        while began.elapsed() < length {
            let room_at = self.enqueued.saturating_sub(self.load.backlog);
            self.ledger.wait_for(room_at).await?;
            let numbers = self.enqueued..self.enqueued + batch;
            let task = |n| fixture::task(n, n % keys);
            fixture::enqueue(&self.engine, numbers, (batch, 1), task).await?;
            self.enqueued += batch;
        }
        Ok(per_second(self.ledger.total() - earlier, began))
    }
}
