//! How long a host takes over many schedules that are due at once.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use turnwise::{Manifest, NewSchedule};

use crate::fixture;
use crate::setup::{self, SCHEMA, Tenants, positive};

#[derive(Args)]
pub struct Schedules {
    #[command(flatten)]
    tenants: Tenants,
    /// Schedules with the same tick
    #[arg(long, default_value_t = 10_000, value_parser = positive())]
    schedules: usize,
}

impl Schedules {
    pub async fn run(self, url: &str) -> Result<Value> {
        let engine = setup::fresh(url, self.tenants.policy).await?;
        let yearly = |n| {
            NewSchedule::new(
                format!("schedule-{n}"),
                "@yearly",
                fixture::task(n, n % self.tenants.keys),
            )
        };
        let schedules = (0..self.schedules).map(yearly);
        engine
            .apply(&schedules.fold(Manifest::new(), Manifest::schedule))
            .await?;
        let services = engine.start();
        setup::wait_for_hosts(&engine, 1).await?;

        // As though the tick had just come.
        let tick = format!("UPDATE {SCHEMA}.schedules SET next_at = now(), due_at = now()");
        fixture::execute(engine.pool(), &tick).await?;
        let began = Instant::now();
        let due = format!("SELECT EXISTS (SELECT FROM {SCHEMA}.schedules WHERE next_at <= now())");
        setup::wait_while(engine.pool(), &due, Duration::from_millis(20)).await?;
        let took = began.elapsed();
        services.shutdown().await;

        let enqueued = setup::unfinished(&engine).await?;
        ensure!(enqueued == self.schedules, "{enqueued} ticks were enqueued");
        Ok(json!({ "took_s": took.as_secs_f64(), "minute_s": 60 }))
    }
}
