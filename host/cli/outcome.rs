//! `turnwise complete`, `fail`, `release` and `heartbeat`

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use serde::Deserialize;
use turnwise::{Completion, Error, Failure, Lease, Outcome, Payload, Task, TaskState};
use uuid::Uuid;

use super::input::{Kind, Records};
use super::output::Output;
use super::values::{self, Maybe};
use super::{Globals, enqueue, exit};

/// The most outcomes in one transaction.
const BATCH: usize = 1000;

#[derive(Args)]
struct Leases {
    /// The task [default: those that `claim --json` printed, from standard input]
    #[arg(requires = "execution")]
    id: Option<i64>,
    /// The execution id that the claim gave
    #[arg(long, requires = "id", value_name = "UUID")]
    execution: Option<Uuid>,
}

#[derive(Args)]
pub struct ReleaseArgs {
    #[command(flatten)]
    leases: Leases,
    /// Snooze: make the task ready only after this long
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    delay: Option<Duration>,
}

#[derive(Args)]
struct Executions {
    #[command(flatten)]
    leases: Leases,
    /// What each execution cost, in a unit of your own, for governors [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    cost: Option<String>,
}

#[derive(Args)]
pub struct CompleteArgs {
    #[command(flatten)]
    end: Executions,
    /// What the work gave, which the task keeps
    #[arg(long, value_name = "JSON", value_parser = values::json, allow_negative_numbers = true)]
    result: Option<Payload>,
}

#[derive(Args)]
pub struct FailArgs {
    #[command(flatten)]
    end: Executions,
    /// What went wrong
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    error: OsString,
    /// A short label for the retry policy, such as rate-limited
    #[arg(long, value_name = "KIND")]
    error_kind: Option<String>,
    /// Ask the retry policy for this delay: a duration, or a number of seconds
    #[arg(long, value_name = "DURATION", allow_negative_numbers = true)]
    retry_after: Option<String>,
    /// Park the task instead of retrying it
    #[arg(long, conflicts_with = "retry_after")]
    permanent: bool,
}

#[derive(Args)]
pub struct HeartbeatArgs {
    #[command(flatten)]
    leases: Leases,
    /// How long from now the lease should last [default: as long as the claim asked for]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    lease: Option<Duration>,
    /// How far the work has come, in at most 8 KiB
    #[arg(long, value_name = "JSON", value_parser = values::json, allow_negative_numbers = true)]
    progress: Option<Payload>,
}

pub async fn release(args: ReleaseArgs, globals: &Globals) -> Result<()> {
    let outcome = args.delay.map_or(Outcome::Release, Outcome::Snooze);
    record_each(args.leases, outcome, globals).await
}

async fn record_each(leases: Leases, outcome: Outcome, globals: &Globals) -> Result<()> {
    let leases = leases.read(globals)?;
    let engine = globals.engine.open().await?;
    let mut results = Vec::new();
    for batch in leases.chunks(BATCH) {
        let outcomes: Vec<_> = batch
            .iter()
            .map(|lease| (*lease, outcome.clone()))
            .collect();
        results.extend(engine.record(&outcomes).await?);
    }
    match outcome {
        Outcome::Snooze(_) => print(results, describe_snooze, globals.output),
        _ => print(results, describe, globals.output),
    }
}

pub async fn complete(args: CompleteArgs, globals: &Globals) -> Result<()> {
    let completion = Completion::new()
        .maybe(args.end.cost.as_deref(), Completion::cost_text)
        .maybe(args.result, Completion::result);
    record_each(args.end.leases, Outcome::CompleteWith(completion), globals).await
}

pub async fn fail(args: FailArgs, globals: &Globals) -> Result<()> {
    let mut failure =
        Failure::new(args.error.to_string_lossy()).kind(args.error_kind.unwrap_or_default());
    if let Some(delay) = args.retry_after {
        failure = failure.retry_after_text(&delay);
    }
    if let Some(cost) = args.end.cost {
        failure = failure.cost_text(&cost);
    }
    if args.permanent {
        failure = failure.permanent();
    }
    record_each(args.end.leases, Outcome::Fail(failure), globals).await
}

pub async fn heartbeat(args: HeartbeatArgs, globals: &Globals) -> Result<()> {
    let leases = args.leases.read(globals)?;
    let engine = globals.engine.open().await?;
    let mut results = Vec::new();
    if let Some(progress) = args.progress {
        for lease in leases {
            match engine
                .heartbeat_with(lease, args.lease, progress.clone())
                .await
            {
                Err(error @ (Error::LeaseLost { .. } | Error::NotFound(_))) => {
                    results.push(Err(error))
                }
                extended => results.push(Ok(extended?)),
            }
        }
    } else {
        for batch in leases.chunks(BATCH) {
            results.extend(engine.heartbeat_all(batch, args.lease).await?);
        }
    }
    print(results, describe, globals.output)
}

impl Leases {
    /// Reads all of standard input first, so that a bad line changes nothing.
    fn read(self, globals: &Globals) -> Result<Vec<Lease>> {
        #[derive(Deserialize)]
        struct Claimed {
            id: i64,
            execution_id: Uuid,
        }
        const COLUMNS: &[(&str, Kind)] = &[("id", Kind::Whole), ("execution_id", Kind::Text)];

        if let (Some(id), Some(execution)) = (self.id, self.execution) {
            return Ok(vec![Lease::new(id, execution)]);
        }
        let read = || -> Result<_> {
            Records::open(None, enqueue::layout(COLUMNS, &globals.engine.limits()))?
                .map(|record| {
                    record?
                        .parse()
                        .map(|task: Claimed| Lease::new(task.id, task.execution_id))
                })
                .collect()
        };
        read().context("standard input is not what `claim --json` prints")
    }
}

/// Prints the tasks that were changed, and every refusal. The last refusal gives the exit status.
fn print(
    results: Vec<turnwise::Result<Task>>,
    describe: fn(&Task) -> String,
    output: Output,
) -> Result<()> {
    let mut printed = Ok(());
    let mut refusal = None;
    for result in results {
        match result {
            Ok(task) => printed = printed.and_then(|()| output.item(&task, describe(&task))),
            Err(error) => refusal
                .replace(anyhow::Error::from(error))
                .iter()
                .for_each(exit::complain),
        }
    }
    refusal.map_or(printed, Err)
}

fn describe_snooze(task: &Task) -> String {
    let until = values::time(task.available_at);
    format!("Task {} is snoozed until {until}.", task.id)
}

fn describe(task: &Task) -> String {
    let state = match (
        task.state,
        task.lease_expires_at,
        task.retry_at,
        &task.reason,
    ) {
        (TaskState::Leased, Some(until), ..) => format!("is leased until {}", values::time(until)),
        (TaskState::RetryWait, _, Some(at), _) => format!("runs again at {}", values::time(at)),
        (TaskState::Parked, .., Some(reason)) => format!("is parked ({})", values::excerpt(reason)),
        (state, ..) => format!("is {state}"),
    };
    format!("Task {} {state}.", task.id)
}
