//! The least that a Postgres queue can do: one index, a claim with SKIP LOCKED, and a delete.

use std::time::Instant;

use anyhow::Result;
use clap::Args;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool};

use crate::fixture::{self, Numbered, execute};
use crate::ledger::Ledger;
use crate::setup::{self, Bulk, SCHEMA, per_second, positive};

#[derive(Args)]
pub struct Floor {
    #[command(flatten)]
    bulk: Bulk,
    /// Tasks in one claim
    #[arg(long, default_value_t = 500, value_parser = positive())]
    batch: usize,
    /// Clients that each claim, then delete
    #[arg(long, default_value_t = 4, value_parser = positive())]
    clients: usize,
}

impl Floor {
    pub async fn run(self, url: &str) -> Result<Value> {
        let tasks = self.bulk.tasks;
        fixture::drop_schema(url, SCHEMA).await?;
        let pool = PgPool::connect(url).await?;
        let create = format!(
            "CREATE SCHEMA {SCHEMA};
             CREATE TABLE {SCHEMA}.tasks (
                 id bigserial PRIMARY KEY, taken boolean NOT NULL DEFAULT false, payload text NOT NULL
             )"
        );
        execute(&pool, create).await?;

        let began = Instant::now();
        let firsts = stream::iter((0..tasks).step_by(self.bulk.enqueue_batch));
        let calls = firsts.map(|first| self.enqueue(&pool, first));
        let () = (calls.buffer_unordered(self.bulk.producers).try_collect()).await?;
        let enqueue_per_s = per_second(tasks, began);
        execute(&pool, "VACUUM ANALYZE").await?;

        let ledger = Ledger::default();
        try_join_all((0..self.clients).map(|_| self.drain(&pool, &ledger))).await?;
        setup::committed(&pool).await?;
        let drain_per_s = per_second(tasks, ledger.first_start()?);
        ledger.check_each_ran_once(tasks)?;
        Ok(json!({ "enqueue_per_s": enqueue_per_s, "drain_per_s": drain_per_s }))
    }

    async fn enqueue(&self, pool: &PgPool, first: usize) -> Result<()> {
        let numbers = first..self.bulk.tasks.min(first + self.bulk.enqueue_batch);
        let payloads = numbers.map(|n| serde_json::to_string(&Numbered { n }));
        let insert = format!("INSERT INTO {SCHEMA}.tasks (payload) SELECT unnest($1)");
        let payloads: Vec<String> = payloads.collect::<Result<_, _>>()?;
        let query = sqlx::query(AssertSqlSafe(insert)).bind(payloads);
        query.execute(pool).await?;
        Ok(())
    }

    async fn drain(&self, pool: &PgPool, ledger: &Ledger) -> Result<()> {
        let claim = format!(
            "UPDATE {SCHEMA}.tasks SET taken = true WHERE id = ANY (ARRAY(
                 SELECT id FROM {SCHEMA}.tasks WHERE NOT taken ORDER BY id LIMIT {} FOR UPDATE SKIP LOCKED
             )) RETURNING id, payload",
            self.batch
        );
        let delete = format!("DELETE FROM {SCHEMA}.tasks WHERE id = ANY ($1)");
        let mut connection = pool.acquire().await?;
        loop {
            let query = sqlx::query_as(AssertSqlSafe(claim.as_str()));
            let rows: Vec<(i64, String)> = query.fetch_all(&mut *connection).await?;
            if rows.is_empty() {
                return Ok(());
            }
            for (_, payload) in &rows {
                ledger.record(serde_json::from_str::<Numbered>(payload)?.n);
            }
            let ids: Vec<i64> = rows.iter().map(|(id, _)| *id).collect();
            let query = sqlx::query(AssertSqlSafe(delete.as_str())).bind(ids);
            query.execute(&mut *connection).await?;
        }
    }
}
