//! `turnwise task ...`

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use turnwise::{Engine, Selection, Task, TaskState};

use super::Globals;
use super::exit::bad_input;
use super::output::{Listing, Output, json_line};
use super::values::{Maybe, cell, excerpt, time};

/// Tasks are fetched this many at a time, which bounds the memory that their payloads take.
const PAGE: u32 = 500;

#[derive(Subcommand)]
pub enum Command {
    /// Show every field of one task
    Show {
        /// The task
        id: i64,
    },
    /// List tasks, lowest id first
    List(ListArgs),
    /// Say what keeps a task from starting
    Why {
        /// The task
        id: i64,
    },
    /// Cancel tasks; a running one learns of it at its next heartbeat
    Cancel(ChangeArgs),
    /// Make parked tasks ready again
    Redrive(ChangeArgs),
}

#[derive(Args)]
pub struct Filter {
    /// Only tasks on this queue
    #[arg(long)]
    queue: Option<String>,
    /// Only tasks in this state: ready, leased, retry_wait, parked, done or cancelled
    #[arg(long)]
    state: Option<TaskState>,
    /// Only tasks with this fairness key; __default__ for those without one
    #[arg(long)]
    key: Option<String>,
    /// Only parked tasks whose reason contains this text
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Args)]
pub struct ListArgs {
    #[command(flatten)]
    filter: Filter,
    /// The most tasks to list [default: 100 as text, all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Start after this id
    #[arg(long, value_name = "ID", default_value_t = 0)]
    after: i64,
}

#[derive(Args)]
pub struct ChangeArgs {
    /// The tasks
    #[arg(value_name = "ID", required_unless_present_any = ["queue", "state", "key", "reason"])]
    ids: Vec<i64>,
    #[command(flatten)]
    filter: Filter,
    /// List the tasks that would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(command: Command, globals: &Globals) -> Result<()> {
    let (engine, output) = (globals.engine.open().await?, globals.output);
    match command {
        Command::Show { id } => show(&engine.task(id).await?, output),
        Command::List(args) => list(args, &engine, output).await,
        Command::Why { id } => why(id, &engine, output).await,
        Command::Cancel(args) => change(args, Action::Cancel, &engine, output).await,
        Command::Redrive(args) => change(args, Action::Redrive, &engine, output).await,
    }
}

impl Filter {
    fn selection(&self) -> Selection {
        Selection::all()
            .maybe(self.queue.as_ref(), Selection::queue)
            .maybe(self.state, Selection::state)
            .maybe(self.key.as_ref(), Selection::key)
            .maybe(self.reason.as_ref(), Selection::reason)
    }
}

fn show(task: &Task, output: Output) -> Result<()> {
    if output.json {
        return json_line(task);
    }
    let fields = [
        ("id", task.id.to_string()),
        ("state", task.state.to_string()),
        ("queue", task.queue.clone()),
        ("type", task.task_type.clone()),
        ("priority", task.priority.to_string()),
        ("fairness_key", cell(task.fairness_key.as_ref())),
        ("fairness_weight", task.fairness_weight.to_string()),
        (
            "requires",
            cell(Some(task.requires.join(", ")).filter(|names| !names.is_empty())),
        ),
        ("unique_key", cell(task.unique_key.as_ref())),
        ("parent", cell(task.parent)),
        ("enqueued_at", time(task.enqueued_at)),
        ("available_at", time(task.available_at)),
        ("deadline", cell(task.deadline.map(time))),
        ("attempts", task.attempts.to_string()),
        ("execution_id", cell(task.execution_id)),
        ("lease_expires_at", cell(task.lease_expires_at.map(time))),
        ("retry_at", cell(task.retry_at.map(time))),
        ("reason", cell(task.reason.as_ref())),
        ("last_error", cell(task.last_error.as_ref())),
        ("payload", task.payload.as_json().to_owned()),
    ];
    fields
        .iter()
        .try_for_each(|(name, value)| output.text(format!("{name:<18}{value}")))
}

async fn list(args: ListArgs, engine: &Engine, output: Output) -> Result<()> {
    let listing = Listing::new(args.limit, output);
    let (mut after, mut shown) = (args.after, 0);
    loop {
        let wanted = PAGE.min(listing.limit - shown as u32);
        let page = engine
            .tasks(&args.filter.selection().after(after).limit(wanted))
            .await?;
        print(&page, output)?;
        shown += page.len();
        match page.last() {
            Some(last) if page.len() == PAGE as usize => after = last.id,
            _ => return listing.finish(shown),
        }
    }
}

async fn why(id: i64, engine: &Engine, output: Output) -> Result<()> {
    let (task, holds) = engine.why(id).await?;
    let verdict = match (task.state, &holds[..]) {
        (TaskState::Ready, []) => {
            "is ready, and nothing holds it: it waits for a worker.".to_owned()
        }
        (state, []) => format!("is {state}."),
        (_, _) => "waits because".to_owned(),
    };
    output.item(
        &json!({"id": id, "state": task.state, "holds": holds}),
        format!("Task {id} {verdict}"),
    )?;
    holds
        .iter()
        .try_for_each(|hold| output.text(format!("- {hold}")))
}

#[derive(Clone, Copy)]
enum Action {
    Cancel,
    Redrive,
}

impl Action {
    fn applies_to(self, state: TaskState) -> bool {
        match self {
            Self::Cancel => !matches!(state, TaskState::Done | TaskState::Cancelled),
            Self::Redrive => state == TaskState::Parked,
        }
    }

    fn participle(self) -> &'static str {
        match self {
            Self::Cancel => "cancelled",
            Self::Redrive => "redriven",
        }
    }

    /// A task named by its id must be one that the action applies to, or nothing is done.
    async fn check(self, ids: &[i64], engine: &Engine) -> Result<()> {
        for &id in ids {
            let state = engine.task(id).await?.state;
            if !self.applies_to(state) {
                let action = self.participle();
                return Err(bad_input(format!(
                    "task {id} is {state}, so it cannot be {action}"
                )));
            }
        }
        Ok(())
    }
}

async fn change(args: ChangeArgs, action: Action, engine: &Engine, output: Output) -> Result<()> {
    action.check(&args.ids, engine).await?;
    let ids = Some(args.ids).filter(|ids| !ids.is_empty());
    let selection = args.filter.selection().maybe(ids, Selection::ids);
    let participle = action.participle();
    if args.dry_run {
        let count = preview(selection, action, engine, output).await?;
        return output.text(format!("{count} would be {participle}; nothing changed."));
    }
    let tasks = match action {
        Action::Cancel => engine.cancel(&selection).await?,
        Action::Redrive => engine.redrive(&selection).await?,
    };
    let (stuck, changed): (Vec<_>, Vec<_>) = tasks
        .into_iter()
        .partition(|task| task.state == TaskState::Parked);
    print(&changed, output)?;
    output.text(format!("{} {participle}.", changed.len()))?;
    let stuck: Vec<_> = stuck.iter().map(|task| task.id).collect();
    ensure!(
        stuck.is_empty(),
        "the tasks {stuck:?} stay parked, because live tasks have their unique keys"
    );
    Ok(())
}

/// Prints and counts the selected tasks that `action` would change.
async fn preview(
    selection: Selection,
    action: Action,
    engine: &Engine,
    output: Output,
) -> Result<usize> {
    let (mut after, mut count) = (0, 0);
    loop {
        let mut page = engine
            .tasks(&selection.clone().after(after).limit(PAGE))
            .await?;
        let Some(last) = page.last() else {
            return Ok(count);
        };
        after = last.id;
        page.retain(|task| action.applies_to(task.state));
        count += page.len();
        print(&page, output)?;
    }
}

fn print(tasks: &[Task], output: Output) -> Result<()> {
    let headings = [
        "ID",
        "STATE",
        "QUEUE",
        "TYPE",
        "KEY",
        "PRIORITY",
        "ATTEMPTS",
        "REASON OR ERROR",
    ];
    output.table(tasks, headings, |task| {
        [
            task.id.to_string(),
            task.state.to_string(),
            task.queue.clone(),
            task.task_type.clone(),
            cell(task.fairness_key.as_ref()),
            task.priority.to_string(),
            task.attempts.to_string(),
            cell(
                task.reason
                    .as_deref()
                    .or(task.last_error.as_deref())
                    .map(excerpt),
            ),
        ]
    })
}
