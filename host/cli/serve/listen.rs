//! The socket that the server listens on.

use std::io;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket, lookup_host};

use crate::cli::exit::bad_input;

/// A fleet of workers reconnects all at once after a restart.
const BACKLOG: u32 = 4096;

pub async fn resolve(listen: &str, has_token: bool) -> Result<SocketAddr> {
    let found = lookup_host(listen)
        .await
        .ok()
        .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    let Some(address) = found else {
        return Err(bad_input(format!(
            "--listen must be an address and a port, such as 127.0.0.1:7420, got `{listen}`"
        )));
    };
    if !has_token && !address.ip().to_canonical().is_loopback() {
        return Err(bad_input(format!(
            "{address} is not a loopback address, so anyone who reaches it could drive the queue: \
             set TURNWISE_WORKER_TOKEN and TURNWISE_ADMIN_TOKEN first"
        )));
    }
    Ok(address)
}

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    // Each long poll is an open file, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let open = || -> io::Result<TcpListener> {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    open().with_context(|| format!("cannot listen on {address} (choose another with --listen)"))
}
