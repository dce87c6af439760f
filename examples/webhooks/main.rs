//! A webhook service, and endpoints that try its patience: `cargo run --example webhooks`.
//! It runs on a private Postgres cluster, which it removes at the end.

mod endpoints;
mod service;
mod trial;

use sqlx::PgPool;
use turnwise::Engine;
use turnwise::cluster::Cluster;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let cluster = Cluster::builder().start()?;
    let pool = PgPool::connect(cluster.url()).await?;
    let engine = Engine::builder(pool).migrate(true).build().await?;

    let (logs, held) = trial::run(&engine).await?;
    for (temper, log) in logs {
        println!(
            "{temper:?}: {} requests, accepted {:?}",
            log.requests, log.accepted
        );
    }
    for hold in engine.why(held).await?.1 {
        println!("The dead endpoint's last event waits: {hold}");
    }
    Ok(())
}
