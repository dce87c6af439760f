//! Does an init's job where `work` is the first process of a container.
//!
//! That process adopts whatever a command leaves behind, and each stays a zombie until it is waited
//! for. Waiting for any child would take the commands' exit statuses from the worker. So this
//! process only waits, and the worker is a second one.

use std::env;
use std::process::{self, Command};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, wait};
use nix::unistd::Pid;
use tokio::task::spawn_blocking;

use crate::cli::signals;

pub fn adopts_orphans() -> bool {
    #[cfg(target_os = "linux")]
    if nix::sys::prctl::get_child_subreaper() == Ok(true) {
        return true;
    }
    process::id() == 1
}

/// Runs this command line again as a child, passes on a request to stop, and exits as the child does.
pub async fn run() -> Result<()> {
    let stop_requested = signals::stop_requested()?;
    let worker = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .spawn()
        .context("cannot start the worker's process")?;
    let worker = Pid::from_raw(worker.id().cast_signed());
    tokio::spawn(async move {
        stop_requested.await;
        kill(worker, Signal::SIGTERM)
    });
    process::exit(spawn_blocking(move || reap_until(worker)).await??)
}

/// Returns the worker's exit status, as a shell would give it.
fn reap_until(worker: Pid) -> nix::Result<i32> {
    loop {
        match wait() {
            Ok(WaitStatus::Exited(child, status)) if child == worker => return Ok(status),
            Ok(WaitStatus::Signaled(child, signal, _)) if child == worker => {
                return Ok(128 + signal as i32);
            }
            // nix calls it invalid if a real-time signal ended the child.
            Ok(_) | Err(Errno::EINTR | Errno::EINVAL) => {}
            Err(error) => return Err(error),
        }
    }
}
