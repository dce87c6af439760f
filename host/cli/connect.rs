//! Opens the connection pool, on whichever of the URL's servers suits.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, PgPool, Row};
use tokio::time::{sleep, timeout};

use super::database_url::{DatabaseUrl, Session};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);

/// How often a host that was given several servers asks whether its own still suits.
const RECHECK_EVERY: Duration = Duration::from_secs(1);

/// How long any one server may then keep it from trying the next.
const RECHECK_TIMEOUT: Duration = Duration::from_secs(3);

/// A pool of at most `size` connections, to a server that has just answered.
pub async fn pool(url: DatabaseUrl, size: u32) -> Result<PgPool> {
    // A pool retries a refused connection until its timeout, and then reports only the timeout.
    let (server, probe) = find_server(&url, url.connect_timeout).await?;
    let pool = PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        // The test would cost every claim a round trip.
        .test_before_acquire(false)
        .connect_lazy_with(server.clone());
    match url.servers.len() {
        1 => probe.close().await?,
        _ => drop(tokio::spawn(follow(url, pool.clone(), probe))),
    }
    Ok(pool)
}

/// Points the pool at another server whenever its own stops suiting. libpq chooses anew for each
/// connection, but a pool of sqlx knows one server at a time.
async fn follow(url: DatabaseUrl, pool: PgPool, mut probe: PgConnection) {
    let limit = url.connect_timeout.min(RECHECK_TIMEOUT);
    while !pool.is_closed() {
        sleep(RECHECK_EVERY).await;
        if let Ok(Ok(())) = timeout(limit, check(&mut probe, url.wanted)).await {
            continue;
        }
        if let Ok((server, connection)) = find_server(&url, limit).await {
            if address(server) != address(&pool.connect_options()) {
                tracing::info!("new connections now go to {}", address(server));
                pool.set_connect_options(server.clone());
            }
            probe = connection;
        }
    }
}

/// The first server that answers within `limit` and suits, with a connection to it.
async fn find_server(
    url: &DatabaseUrl,
    limit: Duration,
) -> Result<(&PgConnectOptions, PgConnection)> {
    let mut failures = Vec::new();
    for server in &url.servers {
        let connecting = async {
            let mut connection = server.connect().await?;
            check(&mut connection, url.wanted)
                .await
                .map(|()| connection)
        };
        let silence = |_| Err(anyhow!("no answer in {} seconds", limit.as_secs()));
        match timeout(limit, connecting).await.unwrap_or_else(silence) {
            Ok(connection) => return Ok((server, connection)),
            Err(error) => failures.push((address(server), error)),
        }
    }
    let (last, cause) = failures.pop().context("the URL names no server")?;
    let earlier = failures
        .iter()
        .map(|(address, error)| format!("{address} ({error}), nor at "));
    let earlier = String::from_iter(earlier);
    Err(cause.context(format!("cannot connect to Postgres at {earlier}{last}")))
}

async fn check(connection: &mut PgConnection, wanted: Session) -> Result<()> {
    let sql = "SELECT current_setting('transaction_read_only')::boolean, pg_is_in_recovery()";
    let row = connection.fetch_one(sql).await?;
    let (is_read_only, is_standby): (bool, bool) = (row.try_get(0)?, row.try_get(1)?);
    let (suits, otherwise) = match wanted {
        Session::Any => return Ok(()),
        Session::ReadWrite => (!is_read_only, "read-only"),
        Session::ReadOnly => (is_read_only, "not read-only"),
        Session::Primary => (!is_standby, "a standby"),
        Session::Standby => (is_standby, "not a standby"),
    };
    ensure!(
        suits,
        "it is {otherwise}, which target_session_attrs rules out"
    );
    Ok(())
}

fn address(options: &PgConnectOptions) -> String {
    match options.get_socket() {
        Some(folder) => folder.display().to_string(),
        None => format!("{}:{}", options.get_host(), options.get_port()),
    }
}
