//! `turnwise queue ...` and `turnwise type ...`

use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand};
use turnwise::admin::{ClearLimit, LARGEST_PAGE, LimitPage, ListLimits, PauseQueue, SetLimit};
use turnwise::{LimitSettings, Rate};

use super::Globals;
use super::admin::Admin;
use super::output::Output;
use super::values::{self, OrNone, cell, limit_cell};

#[derive(Subcommand)]
pub enum QueueCommand {
    /// Stop handing out a queue's tasks; running ones go on
    Pause {
        /// The queue
        queue: String,
    },
    /// Hand out a queue's tasks again
    Resume {
        /// The queue
        queue: String,
    },
    /// Change a queue's cap or rate, over all keys together; the other keeps its value
    #[command(group = ArgGroup::new("setting").required(true).multiple(true))]
    Set {
        /// The queue, or * for each queue separately
        queue: String,
        #[command(flatten)]
        limits: LimitArgs,
    },
    /// Remove a queue's cap and rate
    Clear {
        /// The queue, or * for what was set for each queue
        queue: String,
    },
    /// List the queues that have limits or are paused
    List,
}

#[derive(Subcommand)]
pub enum TypeCommand {
    /// Change a task type's cap, rate or pause, over all keys together; the others keep their values
    #[command(group = ArgGroup::new("setting").required(true).multiple(true))]
    Set {
        /// The task type
        #[arg(value_name = "TYPE")]
        task_type: String,
        /// Change the type on this queue alone [default: on each queue separately]
        #[arg(long)]
        queue: Option<String>,
        #[command(flatten)]
        limits: LimitArgs,
        /// Hold the type's tasks back
        #[arg(long, group = "setting", conflicts_with = "resume")]
        pause: bool,
        /// Let the type's tasks start again
        #[arg(long, group = "setting")]
        resume: bool,
    },
    /// Remove a task type's limits
    Clear {
        /// The task type
        #[arg(value_name = "TYPE")]
        task_type: String,
        /// Remove the limits set for this queue [default: those set without --queue]
        #[arg(long)]
        queue: Option<String>,
    },
    /// List the task types that have limits
    List {
        /// Only the limits that apply to this queue
        #[arg(long)]
        queue: Option<String>,
    },
}

#[derive(Args)]
pub struct LimitArgs {
    /// The most tasks running at once, or `none`
    #[arg(long, group = "setting", value_name = "N", value_parser = values::cap, allow_negative_numbers = true)]
    max_running: Option<OrNone<u32>>,
    /// The most starts per period, such as 10/s or 500/15m, or `none`
    #[arg(long, group = "setting", value_parser = values::rate, allow_hyphen_values = true)]
    rate: Option<OrNone<Rate>>,
    /// Go back to the earlier values after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = values::duration)]
    lasting: Option<Duration>,
}

impl LimitArgs {
    fn request(self, queue: Option<String>) -> SetLimit {
        SetLimit {
            queue,
            max_running: self.max_running.map(|cap| cap.0),
            rate: self.rate.map(|rate| rate.0),
            lasting: self.lasting,
            ..SetLimit::default()
        }
    }
}

pub async fn run_queue(command: QueueCommand, globals: &Globals) -> Result<()> {
    let (admin, output) = (Admin::open(globals).await?, globals.output);
    match command {
        QueueCommand::Pause { queue } => pause(queue, true, &admin, output).await,
        QueueCommand::Resume { queue } => pause(queue, false, &admin, output).await,
        QueueCommand::Set { queue, limits } => {
            print(&[admin.send(&limits.request(Some(queue))).await?], output)
        }
        QueueCommand::Clear { queue } => clear(Some(queue), None, &admin, output).await,
        QueueCommand::List => {
            let mut limits = list(None, &admin).await?;
            limits.retain(|limit| limit.task_type.is_none());
            print(&limits, output)
        }
    }
}

pub async fn run_type(command: TypeCommand, globals: &Globals) -> Result<()> {
    let (admin, output) = (Admin::open(globals).await?, globals.output);
    match command {
        TypeCommand::Set {
            task_type,
            queue,
            limits,
            pause,
            resume,
        } => {
            let request = SetLimit {
                task_type: Some(task_type),
                paused: (pause || resume).then_some(pause),
                ..limits.request(queue)
            };
            print(&[admin.send(&request).await?], output)
        }
        TypeCommand::Clear { task_type, queue } => {
            clear(queue, Some(task_type), &admin, output).await
        }
        TypeCommand::List { queue } => {
            let mut limits = list(queue, &admin).await?;
            limits.retain(|limit| limit.task_type.is_some());
            print(&limits, output)
        }
    }
}

async fn pause(queue: String, paused: bool, admin: &Admin, output: Output) -> Result<()> {
    let reply = admin.send(&PauseQueue { queue, paused }).await?;
    let verb = if paused { "Paused" } else { "Resumed" };
    output.item(&reply, format!("{verb} the queue {}.", reply.queue))
}

async fn clear(
    queue: Option<String>,
    task_type: Option<String>,
    admin: &Admin,
    output: Output,
) -> Result<()> {
    let (kind, name) = match &task_type {
        Some(task_type) => ("type", task_type.clone()),
        None => ("queue", queue.clone().unwrap_or_default()),
    };
    let reply = admin.send(&ClearLimit { queue, task_type }).await?;
    let text = match reply.cleared {
        true => format!("Cleared the limits of the {kind} {name}."),
        false => format!("The {kind} {name} had no limits there; see `turnwise {kind} list`."),
    };
    output.item(&reply, text)
}

async fn list(queue: Option<String>, admin: &Admin) -> Result<Vec<LimitSettings>> {
    let first = ListLimits {
        queue,
        after: None,
        limit: Some(LARGEST_PAGE),
    };
    let mut limits = Vec::new();
    let gather = |page: LimitPage| {
        limits.extend(page.limits);
        Ok(())
    };
    admin.each_page(first, gather).await?;
    Ok(limits)
}

fn print(limits: &[LimitSettings], output: Output) -> Result<()> {
    let headings = ["QUEUE", "TYPE", "MAX RUNNING", "RATE", "PAUSED", "UNTIL"];
    output.table(limits, headings, |limit| {
        [
            values::scope(limit.queue.as_deref()),
            values::scope(limit.task_type.as_deref()),
            limit_cell(limit.max_running, "max_running", &limit.unlimited),
            limit_cell(limit.rate, "rate", &limit.unlimited),
            cell(limit.paused.map(values::yes_or_no)),
            cell(limit.expires_at.map(values::time)),
        ]
    })
}
