//! Runs the real binary.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::thread;

use serde_json::Value;

use super::database::{database_url, unique_schema};

/// The binary, with none of the developer's own settings and no database.
pub fn turnwise() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_turnwise"));
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("TURNWISE_") && name != "TURNWISE_PG_BIN" {
            command.env_remove(&*name);
        }
    }
    command
        .env_remove("DATABASE_URL")
        .env("TURNWISE_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// `command`, started by a program that takes it as its last arguments, such as `nohup`.
pub fn wrapped(wrapper: &[&str], command: &Command) -> Command {
    let mut wrapped = Command::new(wrapper[0]);
    wrapped.args(&wrapper[1..]);
    wrapped.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    wrapped
}

/// A schema of its own, driven through the binary with `--json`.
pub struct Cli {
    pub schema: String,
}

impl Cli {
    pub fn unmigrated() -> Self {
        Self {
            schema: unique_schema(),
        }
    }

    pub fn migrated() -> Self {
        let cli = Self::unmigrated();
        cli.ok("migrate");
        cli
    }

    /// The binary with `words`, split at spaces, as its arguments. Its output is text.
    pub fn command(&self, words: &str) -> Command {
        let mut command = turnwise();
        command
            .env("DATABASE_URL", database_url())
            .args(["--schema", &self.schema]);
        command.args(words.split_whitespace());
        command
    }

    pub fn feed(&self, words: &str, input: impl AsRef<[u8]>) -> Finished {
        finish(self.command(words).arg("--json"), input)
    }

    pub fn run(&self, words: &str) -> Finished {
        self.feed(words, "")
    }

    /// The items that a command prints, which must succeed.
    #[track_caller]
    pub fn ok(&self, words: &str) -> Vec<Value> {
        self.run(words).items()
    }

    /// Enqueues `count` tasks for `key`, and returns their ids.
    pub fn enqueue(&self, key: &str, count: usize) -> Vec<i64> {
        let file = format!("fairness_key\n{}", format!("{key}\n").repeat(count));
        ids(&self.feed("enqueue --type job", file).items())
    }
}

pub fn ids(items: &[Value]) -> Vec<i64> {
    items
        .iter()
        .map(|item| item["id"].as_i64().unwrap())
        .collect()
}

/// Runs `command` to its end, with `input` on its standard input.
pub fn finish(command: &mut Command, input: impl AsRef<[u8]>) -> Finished {
    let command = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = thread::scope(|scope| {
        // A command may refuse its input before it has read all of it.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    Finished {
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// What it printed, given that it succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn items(self) -> Vec<Value> {
        self.text()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Asserts the exit status, and that the error says each of `phrases`.
    #[track_caller]
    pub fn refused(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "{self:#?}");
        for phrase in phrases {
            assert!(
                self.stderr.contains(phrase),
                "`{phrase}` is not in {self:#?}"
            );
        }
    }
}

/// A command that keeps running. It is killed when dropped.
pub struct Running {
    pub child: Child,
    lines: std::io::Lines<BufReader<std::process::ChildStdout>>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self::with_log(command, Stdio::null())
    }

    pub fn with_log(command: &mut Command, log: Stdio) -> Self {
        let mut child = command
            .stdin(Stdio::null())
            .stderr(log)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines }
    }

    pub fn next_line(&mut self) -> String {
        self.lines.next().expect("the command ended").unwrap()
    }

    pub fn pid(&self) -> nix::unistd::Pid {
        nix::unistd::Pid::from_raw(self.child.id().try_into().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
