//! `turnwise demo`: real tasks on a real server, which is left as it was found.

mod flood;
mod walkthrough;

use anyhow::{Context, Result, bail};
use clap::Args;
use sqlx::{AssertSqlSafe, PgPool};
use turnwise::cluster::Cluster;
use uuid::Uuid;

use super::{Globals, signals};

#[derive(Args)]
pub struct DemoArgs {
    /// How many tasks the flooding tenant sends
    #[arg(long, value_name = "N", default_value_t = 20_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    flood: u32,
}

pub async fn run(args: DemoArgs, globals: &Globals) -> Result<()> {
    let stop = signals::stop_requested()?;
    let cluster;
    let url = match globals.engine.url() {
        Some(url) => url,
        None => {
            tracing::info!("DATABASE_URL is not set; starting a private Postgres for the demo");
            cluster = Cluster::builder().durable(false).start()?;
            cluster.url()
        }
    };
    let schema = format!("turnwise_demo_{}", Uuid::new_v4().simple());
    let pool = globals.engine.connect_to(url).await?;
    let finished = tokio::select! {
        outcome = show(&args, &pool, &schema, globals) => Some(outcome),
        () = stop => None,
    };
    let removed = remove(&schema, &pool).await;
    let Some(outcome) = finished else {
        removed?;
        bail!("the demo was interrupted");
    };
    outcome.and(removed)
}

async fn show(args: &DemoArgs, pool: &PgPool, schema: &str, globals: &Globals) -> Result<()> {
    let builder = globals.engine.builder(pool.clone())?.schema(schema);
    let engine = builder.migrate(true).build().await?;
    walkthrough::run(&engine, globals.output).await?;
    flood::run(&engine, args.flood, globals.output).await
}

async fn remove(schema: &str, pool: &PgPool) -> Result<()> {
    // A statement that Ctrl-C cut short may still be running, and could deadlock with the drop.
    let options = pool.connect_options();
    pool.close().await;
    let mut connection = sqlx::ConnectOptions::connect(&*options).await?;
    let statement = AssertSqlSafe(format!("DROP SCHEMA IF EXISTS {schema} CASCADE"));
    let outcome = sqlx::raw_sql(statement).execute(&mut connection).await;
    outcome
        .map(drop)
        .with_context(|| format!("cannot remove the demo's schema {schema}"))
}
