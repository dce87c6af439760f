//! `turnwise policy order`: an ordering policy as a filter, with no database.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use turnwise::admin::parse;
use turnwise::policy::check::Attributes;
use turnwise::policy::{Batch, BatchBuilder, Candidate, Interface};
use turnwise::{DEFAULT_QUEUE, Limits, NewTask, Timestamp};

use super::subject::SubjectArgs;
use crate::cli::exit::bad_input;
use crate::cli::input::{self, Layout, Records};
use crate::cli::output::Output;

const LAYOUT: Layout = Layout {
    columns: &[],
    max_record_bytes: 16 << 20,
    advice: None,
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
    #[serde(default, deserialize_with = "input::time")]
    now: Option<Timestamp>,
    seed: Option<u64>,
    queue: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    priority: Option<u8>,
    #[serde(default, deserialize_with = "input::fairness_key")]
    fairness_key: Option<String>,
    fairness_weight: Option<u16>,
    r#type: Option<String>,
    attempts: Option<u32>,
    #[serde(default, deserialize_with = "input::time")]
    available_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "input::time")]
    deadline: Option<Timestamp>,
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
        let queue = self.queue.as_deref().unwrap_or(DEFAULT_QUEUE);
        let mut batch = BatchBuilder::new(queue, now, self.seed.unwrap_or(0));
        for (index, task) in self.candidates.into_iter().enumerate() {
            let refuse = |invalid| format!("candidate {index}: {invalid}");
            let key = parse::class(&task.fairness_key.unwrap_or_default()).map_err(refuse)?;
            let task_type = task.r#type.unwrap_or_else(|| "task".into());
            let (priority, weight) = (
                task.priority.unwrap_or(5),
                task.fairness_weight.unwrap_or(1),
            );
            NewTask::new(&task_type)
                .priority(priority)
                .fairness_weight(weight)
                .validate(&Limits::default())
                .map_err(refuse)?;
            let candidate = Candidate {
                class: batch.class(&key, || attributes.of(&key)),
                task_type: batch.task_type(&task_type),
                priority,
                weight,
                attempts: task.attempts.unwrap_or(0),
                ready_at: task.available_at.map_or(now, millis),
                deadline: task.deadline.map(millis),
            };
            batch.push(candidate);
        }
        Ok(batch.build())
    }
}

fn millis(time: Timestamp) -> u64 {
    time.timestamp_millis().try_into().unwrap_or(0)
}
