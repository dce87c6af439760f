//! Bulk enqueue, then the drain of those tasks.

use std::time::Instant;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::fixture;
use crate::ledger::Ledger;
use crate::setup::{self, Bulk, Tenants, per_second};
use crate::workers::Workers;

#[derive(Args)]
pub struct Drain {
    #[command(flatten)]
    tenants: Tenants,
    #[command(flatten)]
    bulk: Bulk,
    #[command(flatten)]
    workers: Workers,
}

impl Drain {
    pub async fn run(self, url: &str) -> Result<Value> {
        let Tenants { policy, keys } = self.tenants;
        let tasks = self.bulk.tasks;
        let producer = setup::fresh(url, policy).await?;

        let began = Instant::now();
        let calls = (self.bulk.enqueue_batch, self.bulk.producers);
        fixture::enqueue(&producer, 0..tasks, calls, |n| fixture::task(n, n % keys)).await?;
        let enqueue_per_s = per_second(tasks, began);

        // The first claim would fold the markers before any handler starts, and so off the clock.
        let began = Instant::now();
        producer.upkeep().await?;
        let fold = began.elapsed();
        fixture::settle(&producer).await?;

        let ledger = Ledger::default();
        let drained = async {
            ledger.wait_for(tasks).await?;
            setup::committed(producer.pool()).await?;
            Ok(per_second(tasks, ledger.first_start()? - fold))
        };
        let drain_per_s = self.workers.beside(url, ledger.handler(), drained).await?;
        ledger.check_each_ran_once(tasks)?;
        let fold_ms = fold.as_secs_f64() * 1e3;
        Ok(
            json!({ "enqueue_per_s": enqueue_per_s, "fold_ms": fold_ms, "drain_per_s": drain_per_s }),
        )
    }
}
