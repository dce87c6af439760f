//! The `turnwise serve` and `turnwise work` processes, and a supervisor that restarts them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::history::{Execution, Journal};
use super::run::LEASE;
use crate::support::cli::turnwise;

/// How many there are of each role.
pub const EACH: usize = 2;

/// What `turnwise work` runs. It notes its work in the file `$0` before it claims success.
const HANDLER: &str = r#"
    sleep 0.05
    case $TURNWISE_TASK_TYPE-$TURNWISE_TASK_ATTEMPTS in poison-*) exit 65;; doomed-* | flaky-1) exit 1;; esac
    echo "$TURNWISE_TASK_ID $TURNWISE_TASK_EXECUTION_ID $TURNWISE_TASK_ATTEMPTS" >>"$0""#;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Host,
    Worker,
}

/// Where each host listens, while it is up.
#[derive(Clone, Default)]
pub struct Addresses(Arc<Mutex<[Option<String>; EACH]>>);

impl Addresses {
    pub fn any(&self, rng: &mut Rng) -> Option<String> {
        self.of(rng.usize(..EACH))
    }

    pub fn of(&self, host: usize) -> Option<String> {
        self.0.lock().unwrap()[host].clone()
    }

    pub fn all_known(&self) -> bool {
        self.0.lock().unwrap().iter().all(Option::is_some)
    }

    fn set(&self, host: usize, address: Option<String>) {
        self.0.lock().unwrap()[host] = address;
    }
}

pub struct Fleet {
    /// The hosts, then the workers.
    processes: Vec<Process>,
    pub addresses: Addresses,
    folder: TempDir,
}

struct Process {
    command: Command,
    child: Child,
    stdout: PathBuf,
    frozen_until: Option<Instant>,
}

impl Fleet {
    pub fn start(database_url: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let start = |index: usize| {
            let mut command = turnwise();
            command.env("DATABASE_URL", database_url);
            command.args("--json --scan-interval 100ms --stall-timeout 1s".split(' '));
            if index < EACH {
                command.args(["serve", "--listen", "127.0.0.1:0"]);
            } else {
                let lease = format!("{}ms", LEASE.as_millis());
                command.args(["work", "--concurrency", "3", "--lease", &lease]);
                command
                    .args(["--", "sh", "-c", HANDLER])
                    .arg(path("worked"));
            }
            let log = File::options().create(true).append(true).open(path("log"));
            command.stdin(Stdio::null()).stderr(log.unwrap());
            let stdout = path(&format!("stdout-{index}"));
            Process {
                child: spawn(&mut command, &stdout),
                command,
                stdout,
                frozen_until: None,
            }
        };
        Self {
            processes: (0..2 * EACH).map(start).collect(),
            addresses: Addresses::default(),
            folder,
        }
    }

    /// Thaws those whose time is up, restarts those that have ended, and learns the hosts' ports.
    pub fn tend(&mut self) {
        for (index, process) in self.processes.iter_mut().enumerate() {
            if process
                .frozen_until
                .take_if(|end| *end <= Instant::now())
                .is_some()
            {
                process.signal(Signal::SIGCONT);
            }
            if process.child.try_wait().unwrap().is_some() {
                process.child = spawn(&mut process.command, &process.stdout);
            }
            if index < EACH {
                let line = serde_json::from_slice::<Value>(&fs::read(&process.stdout).unwrap());
                let url = line.ok().map(|line| line["url"].as_str().unwrap().into());
                self.addresses.set(index, url);
            }
        }
    }

    pub fn kill(&mut self, role: Role, which: usize) {
        if role == Role::Host {
            // Its port will be free for anyone to take.
            self.addresses.set(which, None);
        }
        self.process(role, which).kill();
    }

    /// Asks a worker to finish what it is running, and stop.
    pub fn terminate_worker(&mut self, which: usize) {
        self.process(Role::Worker, which).signal(Signal::SIGTERM);
    }

    pub fn freeze(&mut self, role: Role, which: usize, length: Duration) {
        let process = self.process(role, which);
        process.signal(Signal::SIGSTOP);
        process.frozen_until = Some(Instant::now() + length);
    }

    pub fn thaw(&mut self, role: Role, which: usize) {
        self.process(role, which).frozen_until = Some(Instant::now());
    }

    /// The last lines that the processes wrote.
    pub fn end_of_log(&self) -> String {
        let log = self.log();
        let lines = Vec::from_iter(log.lines());
        lines[lines.len().saturating_sub(100)..].join("\n")
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Ends every process, and adds what they wrote to the journal.
    pub fn stop(&mut self, journal: &mut Journal) {
        self.processes.clear();
        let worked = fs::read_to_string(self.folder.path().join("worked")).unwrap_or_default();
        for line in worked.lines() {
            let words: Vec<_> = line.split(' ').collect();
            journal.worked.insert(Execution {
                task: words[0].parse().unwrap(),
                id: words[1].parse().unwrap(),
                attempt: words[2].parse().unwrap(),
            });
        }
        let runs = worked.lines().count();
        journal
            .counts
            .extend((runs > 0).then_some(("commands run by `work`", runs)));
        let log = self.log();
        let alarms = log
            .lines()
            .filter(|line| line.contains("panicked at") || line.contains("deadlock"));
        journal.surprises.extend(alarms.map(String::from));
    }

    fn process(&mut self, role: Role, which: usize) -> &mut Process {
        &mut self.processes[role as usize * EACH + which]
    }
}

fn spawn(command: &mut Command, stdout: &Path) -> Child {
    let stdout = File::create(stdout).unwrap();
    command.stdout(stdout).spawn().unwrap()
}

impl Process {
    /// Until a child is reaped, its id cannot have passed to another process.
    fn signal(&mut self, signal: Signal) {
        if self.child.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
        }
    }

    fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        self.child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
