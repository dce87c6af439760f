//! `turnwise policy order`: an ordering policy as a filter, with no database.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::json;
use turnwise::policy::{Batch, BatchClass, Candidate, Interface};

use super::inputs::Attributes;
use super::subject::SubjectArgs;
use crate::cli::exit::bad_input;
use crate::cli::input::{Layout, Records};
use crate::cli::output::Output;

const LAYOUT: Layout = Layout {
    columns: &[],
    max_record_bytes: 16 << 20,
};

#[derive(clap::Args)]
#[command(after_help = r#"Each line of input is one batch, oldest task first:
  {"candidates": [{"priority": 5, "fairness_key": "acme", "fairness_weight": 1}]}
A candidate may also have type, attempts, available_at and deadline; a batch, now, seed and queue."#)]
pub struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
    /// Read this file instead of standard input
    #[arg(long, value_name = "FILE", help_heading = None)]
    input: Option<PathBuf>,
}

/// Other fields are let through, so that a line can carry its expected `order`.
#[derive(Deserialize)]
struct Line {
    candidates: Vec<Task>,
    now: Option<DateTime<Utc>>,
    seed: Option<u64>,
    queue: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    priority: Option<i64>,
    fairness_key: Option<String>,
    fairness_weight: Option<i64>,
    r#type: Option<String>,
    attempts: Option<u32>,
    available_at: Option<DateTime<Utc>>,
    deadline: Option<DateTime<Utc>>,
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let subject = args.subject.load().await?;
    let interface = subject.policy.interface();
    if interface != Interface::Ordering {
        let name = subject.name;
        return Err(bad_input(format!(
            "{name} is a {interface} policy, not an ordering one; try it with `turnwise simulate`"
        )));
    }
    for record in Records::open(args.input.as_deref(), LAYOUT)? {
        let record = record?;
        let batch = record
            .parse::<Line>()?
            .into_batch(&subject.attributes)
            .map_err(|problem| record.error(problem))?;
        let order = subject
            .policy
            .order(&batch)
            .await
            .with_context(|| format!("line {}", record.line))?;
        let indexes: Vec<_> = order.iter().map(u32::to_string).collect();
        output.item(&json!({ "order": order }), indexes.join(" "))?;
    }
    Ok(())
}

impl Line {
    fn into_batch(self, attributes: &Attributes) -> Result<Batch, String> {
        let now = self.now.map_or(0, millis);
        let (mut keys, mut types) = (Table::default(), Table::default());
        let mut candidates = Vec::new();
        for (index, task) in self.candidates.into_iter().enumerate() {
            let refuse =
                |field, allowed| format!("`candidates[{index}].{field}` must be {allowed}");
            let key = class_key(task.fairness_key.as_deref().unwrap_or(""))
                .ok_or_else(|| refuse("fairness_key", "1 to 64 of a-z 0-9 . _ : -"))?;
            candidates.push(Candidate {
                class: keys.index_of(key),
                task_type: types.index_of(task.r#type.unwrap_or_else(|| "task".into())),
                priority: match task.priority.unwrap_or(5) {
                    priority @ 0..=9 => priority as u8,
                    _ => return Err(refuse("priority", "0 to 9")),
                },
                weight: match task.fairness_weight.unwrap_or(1) {
                    weight @ 1..=1000 => weight as u16,
                    _ => return Err(refuse("fairness_weight", "1 to 1000")),
                },
                attempts: task.attempts.unwrap_or(0),
                ready_at: task.available_at.map_or(now, millis),
                deadline: task.deadline.map(millis),
            });
        }
        let class = |key: String| BatchClass {
            attributes: attributes.of(&key),
            key,
        };
        Ok(Batch {
            now,
            seed: self.seed.unwrap_or(0),
            queue: self.queue.unwrap_or_else(|| "default".into()),
            classes: keys.names.into_iter().map(class).collect(),
            task_types: types.names,
            candidates,
        })
    }
}

fn class_key(key: &str) -> Option<String> {
    let key = key.trim_ascii().to_ascii_lowercase();
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._:-".contains(c);
    match key.len() {
        0 => Some("__default__".into()),
        1..=64 if key.chars().all(allowed) => Some(key),
        _ => None,
    }
}

fn millis(time: DateTime<Utc>) -> u64 {
    time.timestamp_millis().try_into().unwrap_or(0)
}

/// Names, numbered as they first appear.
#[derive(Default)]
struct Table {
    names: Vec<String>,
    indexes: HashMap<String, u32>,
}

impl Table {
    fn index_of(&mut self, name: String) -> u32 {
        *self.indexes.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            self.names.len() as u32 - 1
        })
    }
}
