//! `turnwise task ...`

mod history;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use turnwise::admin::{
    CancelTasks, ChangedTasks, ExplainTask, ListTasks, Order, Paged, RedriveTasks, ShowTask,
    TaskChange,
};
use turnwise::{Payload, Task, TaskState};

use super::Globals;
use super::admin::{Admin, Routed};
use super::output::{Closed, Listing, Output, json_line};
use super::values::{self, cell, excerpt, time, yes_or_no};

/// Tasks are fetched this many at a time, which bounds the memory that their payloads take.
const PAGE: u32 = 500;

/// How often a cancel or a redrive says how far it has come.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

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
    /// Print a task's result as JSON; it is an error if the task is not done
    Result {
        /// The task
        id: i64,
        /// Wait this long for the task to end
        #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = values::duration)]
        wait: Duration,
    },
    /// List a task's executions, oldest first
    Attempts {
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
    /// Only tasks of this type
    #[arg(long = "type", value_name = "TYPE")]
    task_type: Option<String>,
    /// Only tasks of this flow
    #[arg(long)]
    flow: Option<String>,
    /// Only members of this batch
    #[arg(long, value_name = "ID")]
    batch: Option<i64>,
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
    #[arg(long, value_name = "ID")]
    after: Option<i64>,
    /// Start with the highest id, and go down
    #[arg(long)]
    newest: bool,
}

#[derive(Args)]
pub struct ChangeArgs {
    /// The tasks; required without a filter
    #[arg(value_name = "ID")]
    ids: Vec<i64>,
    #[command(flatten)]
    filter: Filter,
    /// List the tasks that would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(command: Command, globals: &Globals) -> Result<()> {
    let (admin, output) = (Admin::open(globals).await?, globals.output);
    match command {
        Command::Show { id } => show(&admin.send(&ShowTask { id }).await?, output),
        Command::List(args) => list(args, &admin, output).await,
        Command::Why { id } => why(id, &admin, output).await,
        Command::Result { id, wait } => history::result(id, wait, &admin).await,
        Command::Attempts { id } => history::attempts(id, &admin, output).await,
        Command::Cancel(args) => change(args, CancelTasks, "cancelled", &admin, output).await,
        Command::Redrive(args) => change(args, RedriveTasks, "redriven", &admin, output).await,
    }
}

impl Filter {
    fn first_page(self) -> ListTasks {
        ListTasks {
            queue: self.queue,
            state: self.state,
            key: self.key,
            task_type: self.task_type,
            flow: self.flow,
            batch: self.batch,
            reason: self.reason,
            order: None,
            after: None,
            limit: Some(PAGE),
        }
    }
}

fn show(task: &Task, output: Output) -> Result<()> {
    if output.json {
        return json_line(task);
    }
    let json = |value: &Option<Payload>| cell(value.as_ref().map(Payload::as_json));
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
        ("behind", cell(task.behind)),
        ("parent", cell(task.parent)),
        ("flow", cell(task.flow.as_ref())),
        ("ordered", yes_or_no(task.ordered).to_owned()),
        ("batch", cell(task.batch)),
        ("enqueued_at", time(task.enqueued_at)),
        ("available_at", time(task.available_at)),
        ("deadline", cell(task.deadline.map(time))),
        ("attempts", task.attempts.to_string()),
        ("max_attempts", cell(task.max_attempts)),
        (
            "timeout",
            cell(task.timeout.map(humantime::format_duration)),
        ),
        ("execution_id", cell(task.execution_id)),
        ("lease_expires_at", cell(task.lease_expires_at.map(time))),
        ("retry_at", cell(task.retry_at.map(time))),
        ("reason", cell(task.reason.as_ref())),
        ("last_error", cell(task.last_error.as_ref())),
        ("error_kind", cell(task.error_kind.as_ref())),
        ("metadata", json(&task.metadata)),
        ("payload", task.payload.as_json().to_owned()),
        ("progress", json(&task.progress)),
        ("result", json(&task.result)),
    ];
    fields
        .iter()
        .try_for_each(|(name, value)| output.text(format!("{name:<18}{value}")))
}

async fn list(args: ListArgs, admin: &Admin, output: Output) -> Result<()> {
    let listing = Listing::new(args.limit, output);
    let mut request = args.filter.first_page();
    request.order = args.newest.then_some(Order::Newest);
    request.after = args.after;
    let (mut table, mut shown) = (TaskTable::new(output), 0);
    while shown < listing.limit {
        request.limit = Some(PAGE.min(listing.limit - shown));
        let page = admin.send(&request).await?;
        table.print(&page.tasks)?;
        shown += page.tasks.len() as u32;
        request.after = page.after;
        if page.after.is_none() {
            break;
        }
    }
    listing.finish(shown as usize)
}

async fn why(id: i64, admin: &Admin, output: Output) -> Result<()> {
    let explanation = admin.send(&ExplainTask { id }).await?;
    output.item(&explanation, explanation.headline())?;
    let mut holds = explanation.holds.iter();
    holds.try_for_each(|hold| output.text(format!("- {hold}")))
}

async fn change<R: Paged<Reply = ChangedTasks> + Routed>(
    args: ChangeArgs,
    action: fn(TaskChange) -> R,
    changed: &str,
    admin: &Admin,
    output: Output,
) -> Result<()> {
    let dry_run = args.dry_run;
    let first = action(TaskChange {
        ids: Some(args.ids).filter(|ids| !ids.is_empty()),
        matching: args.filter.first_page(),
        up_to: None,
        dry_run,
    });
    let mut table = TaskTable::new(output);
    let (mut count, mut still_parked) = (0, Vec::new());
    let mut progress_due = Instant::now();
    let take = |page: ChangedTasks| {
        count += page.tasks.len();
        still_parked.extend(page.still_parked);
        if let Some((reached, last)) = page.after.zip(page.up_to)
            && !dry_run
            && progress_due <= Instant::now()
        {
            tracing::info!("{count} {changed} so far, at task {reached} of {last}");
            progress_due = Instant::now() + PROGRESS_INTERVAL;
        }
        match table.print(&page.tasks) {
            // `task cancel ... | head` means to cancel them all, and to see a few.
            Err(error) if error.is::<Closed>() && !dry_run => Ok(()),
            printed => printed,
        }
    };
    match admin.each_page(first, take).await {
        Err(error) if count > 0 && !dry_run => {
            let advice = format!("stopped with {count} {changed}; run it again for the rest");
            return Err(error.context(advice));
        }
        outcome => outcome?,
    }
    let printed = output.text(match dry_run {
        true => format!("{count} would be {changed}; nothing changed."),
        false => format!("{count} {changed}."),
    });
    if !still_parked.is_empty() {
        let ids = excerpt(&format!("{still_parked:?}"));
        bail!("the tasks {ids} stay parked, because live tasks have their unique keys");
    }
    printed
}

/// A table of tasks that is printed a page at a time.
struct TaskTable {
    output: Output,
    has_headings: bool,
}

impl TaskTable {
    fn new(output: Output) -> Self {
        Self {
            output,
            has_headings: false,
        }
    }

    fn print(&mut self, tasks: &[Task]) -> Result<()> {
        const HEADINGS: [&str; 8] = [
            "ID",
            "STATE",
            "QUEUE",
            "TYPE",
            "KEY",
            "PRIORITY",
            "ATTEMPTS",
            "REASON OR ERROR",
        ];
        if self.has_headings {
            return self.output.more_rows(tasks, HEADINGS, row);
        }
        self.has_headings = !tasks.is_empty();
        self.output.table(tasks, HEADINGS, row)
    }
}

fn row(task: &Task) -> [String; 8] {
    let trouble = task.reason.as_deref().or(task.last_error.as_deref());
    [
        task.id.to_string(),
        task.state.to_string(),
        task.queue.clone(),
        task.task_type.clone(),
        cell(task.fairness_key.as_ref()),
        task.priority.to_string(),
        task.attempts.to_string(),
        cell(trouble.map(excerpt)),
    ]
}
