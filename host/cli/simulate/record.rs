//! `turnwise record`

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use turnwise::simulate::Arrival;
use turnwise::{DEFAULT_QUEUE, Timestamp};

use crate::cli::{Globals, output, values};

const PAGE: u32 = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// The queue to record
    #[arg(long, default_value = DEFAULT_QUEUE)]
    queue: String,
    /// Only tasks that arrived within this long [default: all that are still retained]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    since: Option<Duration>,
}

#[derive(Serialize)]
struct Row {
    at_s: f64,
    run_s: f64,
    fairness_key: Option<String>,
    #[serde(rename = "type")]
    task_type: String,
    priority: u8,
    fairness_weight: u16,
    deadline_s: Option<f64>,
    failures: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flow: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ordered: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Result<()> {
    let engine = globals.engine.open().await?;
    let now = engine.now().await?;
    let earliest = args.since.map(|since| now - since);
    let (mut tasks, mut after) = (Vec::new(), 0);
    loop {
        let page = engine.task_records(&args.queue, after, PAGE).await?;
        let Some(last) = page.last() else { break };
        after = last.id;
        let page = page.into_iter();
        tasks.extend(page.filter(|task| Some(task.arrived_at) >= earliest));
    }
    ensure!(
        !tasks.is_empty(),
        "the queue {} has no done tasks to record; they are kept for the hosts' retention",
        args.queue
    );
    tasks.sort_by_key(|task| task.arrived_at);
    let start = tasks[0].arrived_at;
    let seconds = |from: Timestamp, to: Timestamp| {
        (to.timestamp_micros() - from.timestamp_micros()).max(0) as f64 / 1e6
    };
    tasks.into_iter().try_for_each(|task| {
        output::json_line(&Row {
            at_s: seconds(start, task.arrived_at),
            run_s: seconds(task.started_at, task.finished_at),
            fairness_key: task.fairness_key,
            task_type: task.task_type,
            priority: task.priority,
            fairness_weight: task.fairness_weight,
            deadline_s: task.deadline.map(|deadline| seconds(start, deadline)),
            failures: task.failures.min(Arrival::MAX_FAILURES),
            cost: task.cost,
            flow: task.flow,
            ordered: task.ordered,
        })
    })
}
