//! An axum application that hosts Turnwise: `cargo run --example axum-app`.
//! It runs on a private Postgres cluster, which it removes at the end.

mod app;

use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use turnwise::Engine;
use turnwise::cluster::Cluster;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let cluster = Cluster::builder().start()?;
    let pool = PgPool::connect(cluster.url()).await?;
    let engine = Engine::builder(pool).migrate(true).build().await?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    println!(
        r#"Sign up:      curl {url}/users --json '{{"team": "acme", "email": "a@example.com"}}'"#
    );
    println!("See the task: curl {url}/jobs/v1/tasks/1");

    let stop = CancellationToken::new();
    let on_signal = stop.clone().drop_guard();
    tokio::spawn(async move {
        let _pressed_or_not = tokio::signal::ctrl_c().await;
        drop(on_signal);
    });
    app::run(engine, listener, stop).await
}
