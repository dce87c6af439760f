//! The signals that ask a command to stop.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

/// Catches Ctrl-C and SIGTERM from now on. The future ends at the first of them.
pub fn stop_requested() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
