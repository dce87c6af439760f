//! Two imports of one tenant, each a batch; one is cancelled: `cargo run --example import`.
//! It runs on a private Postgres cluster, which it removes at the end.

mod imports;

use sqlx::PgPool;
use turnwise::Engine;
use turnwise::cluster::Cluster;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let cluster = Cluster::builder().start()?;
    let pool = PgPool::connect(cluster.url()).await?;
    let engine = Engine::builder(pool).migrate(true).build().await?;
    for (file, status, rows) in imports::run(&engine).await? {
        println!("{file}: {status}, {rows} rows");
    }
    Ok(())
}
