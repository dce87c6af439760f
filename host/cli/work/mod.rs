//! `turnwise work`: one process for each task.

mod child;
mod guardian;
mod init;
mod nodes;
mod program;
mod report;

use std::ffi::OsString;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use tokio_util::sync::CancellationToken;
use turnwise::worker::{Context, Worker};
use turnwise::{DEFAULT_QUEUE, Failure, Payload};

use super::values::{self, Maybe};
use super::{Globals, signals};
use guardian::Guardian;
use nodes::NodeArgs;
use program::Program;
use report::Report;

const HELP: &str = "\
The payload is on the command's standard input, and the task's other fields are in
TURNWISE_TASK_ID, TURNWISE_TASK_TYPE, TURNWISE_TASK_FAIRNESS_KEY and so on.
TURNWISE_TASK_NODE is the place of its --node, from 0.
Exit status 0 completes the task, 65 parks it, and any other retries it.
The command may write to the files named in TURNWISE_RESULT_FILE, TURNWISE_PROGRESS_FILE,
TURNWISE_COST_FILE and TURNWISE_SNOOZE_FILE.";

#[derive(Args)]
#[command(after_help = HELP)]
pub struct WorkArgs {
    /// The queue to take tasks from
    #[arg(long, default_value = DEFAULT_QUEUE)]
    queue: String,
    /// The most commands that run at once
    #[arg(long, value_name = "N", default_value_t = 1)]
    concurrency: u32,
    /// The most tasks to claim ahead of a free slot
    #[arg(long, value_name = "N", default_value_t = 0)]
    prefetch: u32,
    /// Take only tasks of these types
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    types: Vec<String>,
    /// What this worker has, for tasks that require something
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    capabilities: Vec<String>,
    /// How long after this worker dies its tasks are taken back
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration)]
    lease: Duration,
    /// Stop a command that runs for longer, and fail its task
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    timeout: Option<Duration>,
    /// How long running commands may go on after Ctrl-C, SIGTERM or SIGHUP
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = values::duration)]
    shutdown_grace: Duration,
    /// How long a command that must stop has between SIGTERM and SIGKILL
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = values::duration)]
    cancel_grace: Duration,
    #[command(flatten)]
    nodes: NodeArgs,
    /// The program and its arguments, run with no shell
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// What the handlers share.
struct Runner {
    program: Program,
    guardian: Guardian,
    /// Why the program cannot start, which is no fault of any task.
    broken: OnceLock<String>,
    stop: CancellationToken,
}

pub async fn run(args: WorkArgs, globals: &Globals) -> Result<()> {
    if init::adopts_orphans() {
        return init::run().await;
    }
    let runner = Arc::new(Runner {
        program: Program::find(args.command)?,
        guardian: Guardian::start(),
        broken: OnceLock::new(),
        stop: CancellationToken::new(),
    });
    let mut worker = Worker::for_nodes(args.nodes.nodes(globals).await?)
        .queue(&args.queue)
        .concurrency(args.concurrency)
        .prefetch(args.prefetch)
        .capabilities(args.capabilities.iter().map(|name| name.trim()))
        .lease(args.lease)
        .maybe(args.timeout, Worker::timeout)
        .shutdown_grace(args.shutdown_grace)
        .cancel_grace(args.cancel_grace);
    let shared = runner.clone();
    let handler = move |context| shared.clone().handle(context);
    for name in &args.types {
        let handler = handler.clone();
        worker = worker.handle(name.trim(), move |_: Payload, context| handler(context));
    }
    if args.types.is_empty() {
        worker = worker.handle_others(handler);
    }

    let signal = signals::stop_requested()?;
    tracing::info!(queue = args.queue, "waiting for tasks");
    let shutdown = async {
        runner.stop.run_until_cancelled(signal).await;
        tracing::info!("stopping once the running commands have ended");
    };
    worker.run(shutdown).await?;
    match runner.broken.get() {
        Some(error) => Err(anyhow!("{error}")),
        None => Ok(()),
    }
}

impl Runner {
    async fn handle(self: Arc<Self>, context: Context) -> Result<(), Failure> {
        let report = Report::new(&context);
        match self.program.start(&context, &report) {
            Ok(child) => {
                let command = child::supervise(child, &context, &self.guardian);
                report.follow(command).await
            }
            Err(error) => {
                context.release();
                self.broken.get_or_init(|| error.to_string());
                self.stop.cancel();
                Ok(())
            }
        }
    }
}
