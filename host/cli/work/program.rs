//! The user's command, and what it is given.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, anyhow};
use nix::unistd::{AccessFlags, access};
use serde_json::Value;
use tokio::process::{Child, Command};
use turnwise::worker::Context;
use turnwise::{Payload, Task};

use super::report::Report;
use crate::cli::exit::bad_input;

/// Linux refuses to start a process with a variable of more than 128 KiB.
const LONGEST_VALUE: usize = 32 << 10;

pub struct Program {
    name: PathBuf,
    arguments: Vec<OsString>,
}

impl Program {
    /// Checks, before any task is claimed, that the first of `words` can be run.
    pub fn find(words: Vec<OsString>) -> Result<Self> {
        let mut words = words.into_iter();
        let name = PathBuf::from(words.next().unwrap_or_default());
        let runnable = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
        let problem = if name.as_os_str().as_encoded_bytes().contains(&b'/') {
            let problem = if name.exists() {
                "it is not an executable file"
            } else {
                "there is no such file"
            };
            (!runnable(&name)).then_some(problem)
        } else {
            let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
            let found = env::split_paths(&path).any(|folder| runnable(&folder.join(&name)));
            (!found).then_some("it is not in PATH")
        };
        match problem {
            Some(problem) => Err(bad_input(format!(
                "cannot run `{}`: {problem}; give the program and each argument as words of their own",
                name.display()
            ))),
            None => Ok(Self {
                name,
                arguments: words.collect(),
            }),
        }
    }

    /// Starts it in a process group of its own, which the terminal's Ctrl-C does not reach.
    pub fn start(&self, context: &Context, report: &Report) -> Result<Child> {
        let task = context.task();
        Command::new(&self.name)
            .args(&self.arguments)
            .envs(variables(task)?)
            .env("TURNWISE_TASK_NODE", context.node().to_string())
            .envs(report.variables())
            .envs(task.traceparent().map(|parent| ("TRACEPARENT", parent)))
            .process_group(0)
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| {
                // The file itself was there at the start.
                let hint = match error.kind() {
                    std::io::ErrorKind::NotFound => {
                        "; check that it is still there, and its #! line"
                    }
                    _ => "",
                };
                anyhow!("cannot run `{}`: {error}{hint}", self.name.display())
            })
    }
}

/// Every field but the payload. One that is not set is empty, a list is joined by commas, and
/// JSON is as it was given.
fn variables(task: &Task) -> Result<impl Iterator<Item = (String, String)>> {
    let mut task = task.clone();
    task.payload = Payload::default();
    let json = [
        ("metadata", task.metadata.take()),
        ("progress", task.progress.take()),
    ];
    let mut fields: serde_json::Map<String, Value> =
        serde_json::from_value(serde_json::to_value(task)?)?;
    fields.remove("payload");
    fields.remove("result");
    for (field, json) in json {
        fields.insert(field.into(), json.as_ref().map(Payload::as_json).into());
    }
    Ok(fields.into_iter().map(|(field, value)| {
        let mut text = text(value);
        text.truncate(text.floor_char_boundary(LONGEST_VALUE));
        (format!("TURNWISE_TASK_{}", field.to_uppercase()), text)
    }))
}

fn text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Array(items) => items.into_iter().map(text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
