//! `turnwise claim`

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use turnwise::{Claim, DEFAULT_QUEUE};

use super::Globals;
use super::values::{self, cell, excerpt};

#[derive(Args)]
pub struct ClaimArgs {
    /// The queue to take tasks from
    #[arg(long, default_value = DEFAULT_QUEUE)]
    queue: String,
    /// The most tasks to take
    #[arg(long, value_name = "N", default_value_t = 1)]
    max: u32,
    /// Take only tasks of these types
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    types: Vec<String>,
    /// What this worker has, for tasks that require something
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    capabilities: Vec<String>,
    /// How long until a heartbeat or an outcome is due
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration)]
    lease: Duration,
    /// With nothing to take, wait this long for something
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = values::duration)]
    wait: Duration,
}

pub async fn run(args: ClaimArgs, globals: &Globals) -> Result<()> {
    let claim = Claim::new(args.queue)
        .max(args.max)
        .types(args.types.iter().map(|name| name.trim()))
        .capabilities(args.capabilities.iter().map(|name| name.trim()))
        .lease(args.lease)
        .wait(args.wait);
    let tasks = globals.engine.open().await?.claim(&claim).await?;
    let headings = [
        "ID",
        "EXECUTION",
        "TYPE",
        "KEY",
        "PRIORITY",
        "ATTEMPT",
        "PAYLOAD",
    ];
    globals.output.table(&tasks, headings, |task| {
        [
            task.id.to_string(),
            cell(task.execution_id),
            task.task_type.clone(),
            cell(task.fairness_key.as_ref()),
            task.priority.to_string(),
            task.attempts.to_string(),
            excerpt(task.payload.as_json()),
        ]
    })
}
