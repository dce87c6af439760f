//! Sees one process through: feeds it, relays its errors, stops it, and reads its exit status.

use std::collections::VecDeque;
use std::future::pending;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use futures_util::future::{FusedFuture, FutureExt};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin};
use tokio::time::timeout;
use turnwise::Failure;
use turnwise::worker::Context;

use super::guardian::Guardian;

/// `EX_DATAERR` of sysexits.h: the input is at fault, so trying again is pointless.
const PARK: i32 = 65;

/// The end of standard error that becomes the task's error.
const TAIL_BYTES: usize = 4096;

/// Only a process that left the group can hold standard error open after the group is killed.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// Dropping the future kills the process, and everything that it started.
pub async fn supervise(
    mut child: Child,
    context: &Context,
    guardian: &Guardian,
) -> Result<(), Failure> {
    let group = Group::of(&child, guardian);
    let (stdin, stderr) = (child.stdin.take(), child.stderr.take());
    let mut tail = VecDeque::new();
    let status = {
        let mut relaying = pin!(relay(stderr, &mut tail).fuse());
        let ask_to_stop = async {
            context.cancelled().await;
            group.signal(Signal::SIGTERM);
        };
        let attend = async {
            let payload = context.task().payload.as_json();
            tokio::join!(feed(stdin, payload), &mut relaying, ask_to_stop);
            pending().await
        };
        let status = tokio::select! {
            status = child.wait() => status?,
            never = attend => never,
        };
        drop(group);
        if !relaying.is_terminated() {
            let _ended_or_not = timeout(LAST_OUTPUT, relaying).await;
        }
        status
    };
    judge(status, &String::from_utf8_lossy(tail.make_contiguous()))
}

/// A task's processes. None outlives the task.
struct Group<'a> {
    leader: Option<Pid>,
    guardian: &'a Guardian,
}

impl<'a> Group<'a> {
    fn of(child: &Child, guardian: &'a Guardian) -> Self {
        let leader = child.id().map(|id| Pid::from_raw(id.cast_signed()));
        if let Some(leader) = leader {
            guardian.watch(leader);
        }
        Self { leader, guardian }
    }

    fn signal(&self, signal: Signal) {
        if let Some(leader) = self.leader {
            let _sent_or_all_gone = killpg(leader, signal);
        }
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        if let Some(leader) = self.leader {
            self.guardian.forget(leader);
        }
    }
}

/// The line break lets `read` in a shell succeed. A command is free not to read at all.
async fn feed(stdin: Option<ChildStdin>, payload: &str) {
    if let Some(mut stdin) = stdin {
        let _read_or_not = stdin.write_all(format!("{payload}\n").as_bytes()).await;
    }
}

async fn relay(stderr: Option<ChildStderr>, tail: &mut VecDeque<u8>) {
    let Some(mut stderr) = stderr else { return };
    let mut ours = tokio::io::stderr();
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        tail.extend(&buffer[..length]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        let _shown_or_not = ours.write_all(&buffer[..length]).await;
    }
    let _shown_or_not = ours.flush().await;
}

fn judge(status: ExitStatus, stderr: &str) -> Result<(), Failure> {
    let (ending, kind) = match status.code() {
        Some(0) => return Ok(()),
        Some(code) => (format!("exit status {code}"), format!("exit-{code}")),
        None => {
            let signal = status.signal().unwrap_or_default();
            (
                format!("killed by signal {signal}"),
                format!("signal-{signal}"),
            )
        }
    };
    let failure = match stderr.trim() {
        "" => Failure::new(ending),
        said => Failure::new(format!("{ending}: {said}")),
    };
    Err(match status.code() {
        Some(PARK) => failure.permanent(),
        _ => failure.kind(kind),
    })
}
