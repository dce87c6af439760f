//! A server with its own tables and no Turnwise schema: `cargo run --example own-table`.
//! It runs on a private Postgres cluster, which it removes at the end.

mod server;

use std::time::Duration;

use server::Server;
use sqlx::PgPool;
use turnwise::cluster::Cluster;

const JOBS: &str = "
    INSERT INTO nodes VALUES ('node-1');
    INSERT INTO jobs (tenant, node) SELECT unnest('{acme, acme, acme, acme, zeta, zeta}'::text[]), 'node-1'";

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let cluster = Cluster::builder().start()?;
    let pool = PgPool::connect(cluster.url()).await?;
    sqlx::raw_sql(server::SCHEMA).execute(&pool).await?;
    sqlx::raw_sql(JOBS).execute(&pool).await?;
    let server = Server::new(pool).await?;

    let started = server.claim(6).await?;
    println!("started {started:?}");
    let (id, _) = started[0];
    println!("job {id} failed: {:?}", server.fail(id).await?);
    while server.scan().await?.offered == 0 {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    println!("started {:?}", server.claim(1).await?);
    Ok(())
}
