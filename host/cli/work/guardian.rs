//! Kills the commands of a `work` that has died, whose tasks other workers will soon run again.
//!
//! A killed process runs no clean-up, but the system closes its pipes, and a child can wait for
//! that. Linux's own signal on a parent's death would reach a command, but not what it had started.

use std::io::{self, PipeWriter, Write};
use std::process::Stdio;

use nix::unistd::Pid;
use tokio::process::Command;

/// Reads `+ GROUP` and `- GROUP`, and at the end of its input kills the groups that are left.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
groups=' '
while read -r change group; do
    case $change in
        +) groups="$groups$group " ;;
        -) groups="${groups%% $group *} ${groups#* $group }" ;;
    esac
done
for group in $groups; do kill -s KILL -- "-$group"; done
"#;

pub struct Guardian(Option<PipeWriter>);

impl Guardian {
    /// An image without a shell has no guardian, and needs none: its commands end with the container.
    pub fn start() -> Self {
        let started = spawn().inspect_err(|error| {
            tracing::warn!(%error, "cannot run /bin/sh; commands may outlive a killed worker");
        });
        Self(started.ok())
    }

    pub fn watch(&self, group: Pid) {
        self.tell('+', group);
    }

    pub fn forget(&self, group: Pid) {
        self.tell('-', group);
    }

    fn tell(&self, change: char, group: Pid) {
        if let Some(mut pipe) = self.0.as_ref() {
            // In one write, so that the lines of two threads cannot mix.
            let _told_or_gone = pipe.write_all(format!("{change} {group}\n").as_bytes());
        }
    }
}

fn spawn() -> io::Result<PipeWriter> {
    let (reader, writer) = io::pipe()?;
    Command::new("/bin/sh")
        .args(["-c", SCRIPT, "turnwise-guardian"])
        // A kill of our whole group must not reach it.
        .process_group(0)
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(writer)
}
