//! The signals that ask a command to stop.

use std::fs;

use anyhow::Result;
use futures_util::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

/// Catches Ctrl-C, SIGTERM and SIGHUP from now on. The future ends at the first of them.
pub fn stop_requested() -> Result<impl Future<Output = ()>> {
    let mut signals = vec![
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    ];
    // Catching it would undo `nohup`.
    if is_ignored(SignalKind::hangup()) == Some(false) {
        signals.push(signal(SignalKind::hangup())?);
    }
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

/// Only Linux tells without `unsafe`.
fn is_ignored(signal: SignalKind) -> Option<bool> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:"))?;
    let mask = u128::from_str_radix(mask.trim(), 16).ok()?;
    Some(mask & (1 << (signal.as_raw_value() - 1)) != 0)
}
