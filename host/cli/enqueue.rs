//! `turnwise enqueue`

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use turnwise::fields::{TASK_FIELDS, Values};
use turnwise::{DEFAULT_QUEUE, Enqueued, Error, Limits, NewTask, OnDuplicate, Payload};

use super::Globals;
use super::input::{Kind, Layout, Records, error_at};
use super::output::json_line;
use super::values::{self, Maybe};

static COLUMNS: LazyLock<Vec<(&str, Kind)>> = LazyLock::new(|| {
    let kind = |values| match values {
        Values::Text(_) | Values::Key | Values::Time | Values::Duration | Values::Choice(_) => {
            Kind::Text
        }
        Values::Whole(..) => Kind::Whole,
        Values::Names(_) => Kind::List,
        Values::Json | Values::Object => Kind::Json,
        Values::Flag => Kind::Flag,
    };
    let fields = TASK_FIELDS.iter();
    fields
        .map(|field| (field.name, kind(field.values)))
        .collect()
});

/// A file goes to the database in chunks of about this size, all in one transaction.
const CHUNK_TASKS: usize = 10_000;
const CHUNK_BYTES: usize = 16 << 20;

#[derive(Args)]
pub struct EnqueueArgs {
    /// JSON Lines, a JSON array or CSV [default: standard input]
    file: Option<PathBuf>,
    #[command(flatten)]
    defaults: Defaults,
}

/// What a task gets if the file does not say.
#[derive(Args)]
struct Defaults {
    /// The queue of tasks that name none
    #[arg(long, default_value = DEFAULT_QUEUE)]
    queue: String,
    /// The type of tasks that name none
    #[arg(long = "type", value_name = "TYPE")]
    task_type: Option<String>,
    /// The flow of tasks that name none
    #[arg(long)]
    flow: Option<String>,
    /// Run each flow's tasks one at a time, in order, unless a task says otherwise
    #[arg(long)]
    ordered: bool,
    /// The batch of tasks that name none
    #[arg(long, value_name = "ID")]
    batch: Option<i64>,
    /// The metadata of tasks that have none: a JSON object
    #[arg(long, value_name = "JSON", value_parser = values::json)]
    metadata: Option<Payload>,
    /// The most attempts, for tasks that give none
    #[arg(long, value_name = "N")]
    max_attempts: Option<u32>,
    /// The longest that an execution may take, for tasks that give no timeout
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    timeout: Option<Duration>,
    /// What to do when a unique key is taken, for tasks that do not say: keep or replace
    #[arg(long, value_name = "WAY", default_value = "keep")]
    on_duplicate: OnDuplicate,
    /// How long a unique key stays taken after the enqueue, for tasks that do not say
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    unique_for: Option<Duration>,
}

impl Defaults {
    fn into_task(self) -> NewTask {
        NewTask::new(self.task_type.unwrap_or_default())
            .queue(self.queue)
            .maybe(self.flow, NewTask::flow)
            .ordered(self.ordered)
            .maybe(self.batch, NewTask::batch)
            .maybe(self.metadata, NewTask::metadata)
            .maybe(self.max_attempts, NewTask::max_attempts)
            .maybe(self.timeout, NewTask::timeout)
            .on_duplicate(self.on_duplicate)
            .maybe(self.unique_for, NewTask::unique_for)
    }
}

/// How to read a file of tasks, be they new or as `claim` printed them.
pub fn layout(columns: &'static [(&'static str, Kind)], limits: &Limits) -> Layout<'static> {
    // CSV doubles a payload's quotes, JSON may spend six bytes on a character of error text, and
    // the other fields, metadata and progress among them, are small.
    let max_record_bytes = (limits.payload_bytes.saturating_mul(2))
        .saturating_add(limits.error_bytes.saturating_mul(12))
        .saturating_add(64 << 10);
    Layout {
        columns,
        max_record_bytes,
        advice: None,
    }
}

pub async fn run(args: EnqueueArgs, globals: &Globals) -> Result<()> {
    let limits = globals.engine.limits();
    let mut reader = TaskReader {
        records: Records::open(args.file.as_deref(), layout(&COLUMNS, &limits))?,
        defaults: args.defaults.into_task(),
        limits,
    };
    // Read before beginning, so that a small file on a slow pipe holds no transaction open.
    let mut chunk = reader.next_chunk()?;
    let engine = globals.engine.open().await?;
    let mut transaction = engine.begin().await?;
    let mut enqueued = Vec::new();
    while !chunk.tasks.is_empty() {
        match engine
            .enqueue_all_detailed_in(&mut transaction, &chunk.tasks)
            .await
        {
            Ok(more) => enqueued.extend(more),
            Err(Error::InvalidTask { index, invalid, .. }) => {
                return Err(error_at(chunk.lines[index], invalid));
            }
            Err(error) => return Err(error.into()),
        }
        chunk = reader.next_chunk()?;
    }
    transaction.commit().await?;

    let output = globals.output;
    if output.json {
        return enqueued.iter().try_for_each(|task| match task.duplicate {
            true => json_line(&json!({"id": task.id, "duplicate": true})),
            false => json_line(&json!({"id": task.id})),
        });
    }
    output.text(summary(&enqueued))
}

fn summary(enqueued: &[Enqueued]) -> String {
    let (duplicates, added): (Vec<&Enqueued>, Vec<_>) =
        enqueued.iter().partition(|task| task.duplicate);
    let added = match added[..] {
        [] if duplicates.is_empty() => "The input holds no tasks.".to_owned(),
        [] => "Enqueued no task.".to_owned(),
        [task] => format!("Enqueued task {}.", task.id),
        [first, .., last] => format!(
            "Enqueued {} tasks; the first is {}, the last {}.",
            added.len(),
            first.id,
            last.id
        ),
    };
    let (replaced, skipped): (Vec<&Enqueued>, Vec<_>) =
        duplicates.into_iter().partition(|task| task.replaced);
    let added = match replaced[..] {
        [] => added,
        [task] => format!(
            "{added} 1 duplicate replaced the contents of task {}.",
            task.id
        ),
        _ => format!(
            "{added} {} duplicates replaced the contents of other tasks.",
            replaced.len()
        ),
    };
    match skipped[..] {
        [] => added,
        [task] => format!(
            "{added} Skipped 1 duplicate, whose unique key task {} holds.",
            task.id
        ),
        _ => format!(
            "{added} Skipped {} duplicates, whose unique keys other tasks hold.",
            skipped.len()
        ),
    }
}

struct TaskReader {
    records: Records,
    defaults: NewTask,
    limits: Limits,
}

#[derive(Default)]
struct Chunk {
    tasks: Vec<NewTask>,
    lines: Vec<u64>,
}

impl TaskReader {
    fn next_chunk(&mut self) -> Result<Chunk> {
        let (mut chunk, mut bytes) = (Chunk::default(), 0);
        while chunk.tasks.len() < CHUNK_TASKS && bytes < CHUNK_BYTES {
            let Some(record) = self.records.next().transpose()? else {
                break;
            };
            let json = record.to_json()?;
            let task = self.defaults.clone().with_json(&json);
            let task = task.and_then(|task| task.validate(&self.limits).map(|()| task));
            chunk
                .tasks
                .push(task.map_err(|invalid| record.error(invalid))?);
            chunk.lines.push(record.line);
            bytes += json.len();
        }
        Ok(chunk)
    }
}
