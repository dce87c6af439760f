//! The least that a Postgres queue can do: one index, a claim with SKIP LOCKED, and a delete.

use std::ops::Range;

use anyhow::Result;
use clap::Args;
use futures_util::future::try_join_all;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool};
use tokio_util::sync::CancellationToken;

use crate::backlog::{self, Backlog};
use crate::fixture::{self, Numbered, execute};
use crate::ledger::Ledger;
use crate::setup::{self, SCHEMA, positive};

#[derive(Args)]
pub struct Floor {
    #[command(flatten)]
    backlog: Backlog,
    /// Clients that each claim, then delete, on a connection of their own
    #[arg(long, default_value_t = 32, value_parser = positive())]
    clients: usize,
    /// The tasks that a client claims at a time
    #[arg(long, default_value_t = 1, value_parser = positive())]
    batch: usize,
}

impl Floor {
    pub async fn run(self, url: &str) -> Result<Value> {
        fixture::drop_schema(url, SCHEMA).await?;
        let pool = PgPool::connect(url).await?;
        let create = format!(
            "CREATE SCHEMA {SCHEMA};
             CREATE TABLE {SCHEMA}.tasks (
                 id bigserial PRIMARY KEY, taken boolean NOT NULL DEFAULT false, payload text NOT NULL
             )"
        );
        execute(&pool, create).await?;
        let enqueued = (self
            .backlog
            .enqueue(async |each| enqueue(&pool, each).await))
        .await?;
        let tasks = enqueued.tasks;
        execute(&pool, "VACUUM ANALYZE").await?;

        let (ledger, stop) = (Ledger::default(), CancellationToken::new());
        let clients = try_join_all((0..self.clients).map(|_| PgConnection::connect(url))).await?;
        let working = (clients.into_iter()).map(|client| self.work(client, &ledger, &stop));
        let timed = async {
            let _stop_after = stop.clone().drop_guard();
            let unfinished = setup::count_rows(&pool, "true");
            self.backlog.time_drain(tasks, &ledger, unfinished).await
        };
        let (_, drained) = tokio::try_join!(try_join_all(working), timed)?;
        ledger.check_each_ran_once(tasks - setup::count_rows(&pool, "true").await?)?;
        Ok(backlog::figures(&enqueued, &drained))
    }

    async fn work(
        &self,
        mut connection: PgConnection,
        ledger: &Ledger,
        stop: &CancellationToken,
    ) -> Result<()> {
        let claim = format!(
            "UPDATE {SCHEMA}.tasks SET taken = true WHERE id = ANY (ARRAY(
                 SELECT id FROM {SCHEMA}.tasks WHERE NOT taken ORDER BY id LIMIT {} FOR UPDATE SKIP LOCKED
             )) RETURNING id, payload",
            self.batch
        );
        let delete = format!("DELETE FROM {SCHEMA}.tasks WHERE id = ANY ($1)");
        while !stop.is_cancelled() {
            let query = sqlx::query_as(AssertSqlSafe(claim.as_str()));
            let rows: Vec<(i64, String)> = query.fetch_all(&mut connection).await?;
            for (_, payload) in &rows {
                ledger.record(serde_json::from_str::<Numbered>(payload)?.n);
            }
            let ids: Vec<i64> = rows.iter().map(|(id, _)| *id).collect();
            let query = sqlx::query(AssertSqlSafe(delete.as_str())).bind(ids);
            query.execute(&mut connection).await?;
        }
        Ok(connection.close().await?)
    }
}

async fn enqueue(pool: &PgPool, numbers: Range<usize>) -> Result<()> {
    let payloads = numbers.map(|n| serde_json::to_string(&Numbered { n }));
    let insert = format!("INSERT INTO {SCHEMA}.tasks (payload) SELECT unnest($1)");
    let payloads: Vec<String> = payloads.collect::<Result<_, _>>()?;
    let query = sqlx::query(AssertSqlSafe(insert)).bind(payloads);
    query.execute(pool).await?;
    Ok(())
}
