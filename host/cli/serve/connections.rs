//! Serves connections, within limits that `axum::serve` does not have.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rlimit::Resource;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// For the standard streams, the runtime, the compile cache and the connections outside the pool.
const OTHER_FILES: u64 = 64;

const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub struct Limits {
    /// Further clients wait in the listener's backlog.
    pub connections: u32,
    /// For a request's head, from when the connection opened or had its last reply.
    pub head_timeout: Duration,
}

/// As many of `wanted` connections as leave the process enough files to reach its database.
pub fn affordable(wanted: u32, database_connections: u32) -> u32 {
    let files = Resource::NOFILE.get_soft().unwrap_or(u64::MAX);
    let spare = files.saturating_sub(OTHER_FILES + u64::from(database_connections));
    let affordable = wanted.min(spare.max(1).try_into().unwrap_or(u32::MAX));
    if affordable < wanted {
        tracing::info!("the limit of {files} open files leaves room for {affordable} clients");
    }
    affordable
}

/// Serves until `stop`, and ends when the requests in flight have.
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    limits: Limits,
    stop: CancellationToken,
) {
    let slots = Arc::new(Semaphore::new(limits.connections as usize));
    let connections = TaskTracker::new();
    let accepting = async {
        let mut warned: Option<Instant> = None;
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let (stream, _) = Listener::accept(&mut listener).await;
            let served = serve_one(stream, router.clone(), limits.head_timeout, stop.clone());
            connections.spawn(async move {
                served.await;
                drop(slot);
            });
            let is_full = slots.available_permits() == 0;
            if is_full && warned.is_none_or(|at| at.elapsed() > WARNING_INTERVAL) {
                warned = Some(Instant::now());
                tracing::warn!(
                    "all {} connections are taken, so new clients wait; \
                     see --max-clients and the limit on open files",
                    limits.connections
                );
            }
        }
    };
    stop.run_until_cancelled(accepting).await;
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn serve_one(
    stream: TcpStream,
    router: Router,
    head_timeout: Duration,
    stop: CancellationToken,
) {
    let _set_or_closed = stream.set_nodelay(true);
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(head_timeout)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let ended = match stop.run_until_cancelled(&mut connection).await {
        Some(ended) => ended,
        None => {
            Pin::new(&mut connection).graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "a connection ended early");
    }
}
