//! Ends a cluster once its owner is gone.
//!
//! Destructors do not run for a static or a killed process, and a library must not install signal
//! handlers. But the system closes a dead process's pipes, and a child can wait for that.

use std::io::{self, PipeWriter};
use std::path::Path;
use std::process::{Child, Stdio};

use super::account::Account;
use super::home::Home;

/// Takes `pg_ctl`, the shutdown mode and the folder to remove, if any.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _
"$1" stop --silent --mode "$2" || "$1" stop --silent --mode immediate
[ -z "$3" ] || rm -rf -- "$3"
"#;

#[derive(Debug)]
pub(super) struct Watchdog {
    // Fields drop in order: the leash must close before the child is waited for.
    leash: PipeWriter,
    _child: Reaped,
}

impl Watchdog {
    pub fn spawn(account: &Account, pg_ctl: &Path, home: &Home) -> io::Result<Self> {
        let (collar, leash) = io::pipe()?;
        // The watchdog shares a persistent cluster's lock, so that it cannot stop the server of
        // the next owner.
        let (mode, stdout) = match &home.lock {
            Some(lock) => ("fast", Stdio::from(lock.try_clone()?)),
            None => ("immediate", Stdio::null()),
        };
        let child = account
            .command("/bin/sh")
            .args(["-c", SCRIPT, "turnwise-watchdog"])
            .arg(pg_ctl)
            .arg(mode)
            .args(home.scratch.as_ref().map(|folder| folder.path()))
            .env("PGDATA", home.data())
            .stdin(collar)
            .stdout(stdout)
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self {
            leash,
            _child: Reaped(child),
        })
    }

    /// Standard input for a program that the watchdog must wait for too. Without it, an owner
    /// killed during `pg_ctl start` would leave a server that came up after the clean-up.
    pub fn leash(&self) -> io::Result<Stdio> {
        self.leash.try_clone().map(Stdio::from)
    }
}

#[derive(Debug)]
struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        // This fails only if the application reaps children itself.
        let _ = self.0.wait();
    }
}
