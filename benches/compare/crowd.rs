//! Whether the cost of a claim and of an idle scan follows the due work, or the size of the tables.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Map, Value};
use turnwise::Engine;
use turnwise::policy::Builtin;

use crate::fixture::{self, BULK, TASK_TYPE, execute, time_claim};
use crate::setup::{SCHEMA, SMALL_SCHEMA, medians_ms, positive};

const DUE: u32 = 10;

#[derive(Args)]
pub struct Crowd {
    /// Future tasks, and as many finished ones
    #[arg(long, default_value_t = 1_000_000, value_parser = positive())]
    tasks: usize,
    /// The tenants that those belong to
    #[arg(long, default_value_t = 100_000, value_parser = positive())]
    tenants: usize,
    /// The priorities that the tenants are spread over, from the most urgent
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=10))]
    priorities: u8,
    /// Timings of each step on each table
    #[arg(long, default_value_t = 30, value_parser = positive())]
    samples: usize,
}

impl Crowd {
    pub async fn run(self, url: &str) -> Result<Value> {
        let large = unanalyzed(url, SCHEMA).await?;
        let small = unanalyzed(url, SMALL_SCHEMA).await?;
        self.add_crowd(&large).await?;
        for engine in [&small, &large] {
            let due = |n| fixture::task(n, self.tenants + n);
            fixture::enqueue(engine, 0..DUE as usize, BULK, due).await?;
            engine.upkeep().await?;
        }

        let mut figures = Map::new();
        self.measure("before", [&small, &large], &mut figures)
            .await?;
        execute(large.pool(), "ANALYZE").await?;
        self.measure("after", [&small, &large], &mut figures)
            .await?;
        Ok(figures.into())
    }

    async fn add_crowd(&self, engine: &Engine) -> Result<()> {
        let Self { tasks, tenants, .. } = *self;
        let future = |n| {
            let tenant = n * tenants / tasks;
            fixture::task(n, tenant)
                .priority((tenant % usize::from(self.priorities)) as u8)
                .delay(Duration::from_hours(24))
        };
        fixture::enqueue(engine, 0..tasks, BULK, future).await?;
        // Written directly: no claim or scan depends on how they got there.
        let finished = format!(
            "INSERT INTO {SCHEMA}.finished (id, finished_at, enqueued_at, available_at, attempts,
                 priority, fairness_weight, state, queue, type, fairness_key, requires, payload)
             SELECT nextval('{SCHEMA}.task_ids'), now(), now(), now(), 1,
                 5, 1, 'done', 'default', '{TASK_TYPE}', 'tenant-' || n % {tenants}, '{{}}', 'null'
             FROM generate_series(1, {tasks}) AS n"
        );
        execute(engine.pool(), finished).await
    }

    async fn measure(
        &self,
        stage: &str,
        [small, large]: [&Engine; 2],
        figures: &mut Map<String, Value>,
    ) -> Result<()> {
        let mut compare = async |step: &str, time: Step| {
            let (small_ms, large_ms) = medians_ms(
                self.samples,
                async || time.on(small).await,
                async || time.on(large).await,
            )
            .await?;
            figures.insert(format!("{step}_{stage}_small_ms"), small_ms.into());
            figures.insert(format!("{step}_{stage}_large_ms"), large_ms.into());
            anyhow::Ok(())
        };
        for policy in [Builtin::PhpCompat, Builtin::FairShare] {
            small.use_policy(policy).await?;
            large.use_policy(policy).await?;
            let step = format!("{}_claim", policy.name().replace('-', "_"));
            compare(&step, Step::Claim).await?;
        }
        compare("idle_scan", Step::IdleScan).await
    }
}

#[derive(Clone, Copy)]
enum Step {
    Claim,
    IdleScan,
}

impl Step {
    async fn on(self, engine: &Engine) -> Result<Duration> {
        match self {
            Self::Claim => time_claim(engine, DUE).await,
            Self::IdleScan => {
                let began = Instant::now();
                let report = engine.scan().await?;
                ensure!(report.visited == 0, "the scan was not idle");
                Ok(began.elapsed())
            }
        }
    }
}

/// A host that keeps finished tasks, on new tables that autovacuum leaves without statistics.
async fn unanalyzed(url: &str, schema: &str) -> Result<Engine> {
    fixture::drop_schema(url, schema).await?;
    let host = fixture::host(url, schema).await?.migrate(true);
    let engine = host.retention(Duration::from_hours(24)).build().await?;
    let tables: Vec<String> = sqlx::query_scalar(
        "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname = $1",
    )
    .bind(engine.schema())
    .fetch_all(engine.pool())
    .await?;
    for table in tables {
        let alter = format!("ALTER TABLE {table} SET (autovacuum_enabled = false)");
        execute(engine.pool(), alter).await?;
    }
    Ok(engine)
}
