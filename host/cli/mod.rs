//! The command line: its grammar, and which function runs each command.

mod admin;
mod apply;
mod batch;
mod claim;
mod connect;
mod database_url;
mod demo;
mod engine;
mod enqueue;
mod events;
mod exit;
mod input;
mod key;
mod limits;
mod logging;
mod outcome;
mod output;
mod policy;
mod sandbox;
mod scan;
mod schedule;
mod serve;
mod settings;
mod setup;
mod signals;
mod simulate;
mod status;
mod task;
mod values;
mod work;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use admin::ServerArgs;
use engine::EngineArgs;
use logging::LogArgs;
use output::Output;

/// A fair multi-tenant task queue on Postgres, scheduled by WebAssembly policies.
#[derive(Parser)]
#[command(name = "turnwise", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

/// The flags that every command takes.
#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub server: ServerArgs,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Watch tasks run, retry and park, and compare two policies under a flood
    Demo(demo::DemoArgs),
    /// Create the schema, or bring it up to date
    Migrate,
    /// Check the schema, the connection and the bound policies
    Doctor,
    /// Run the HTTP API, the console and the background services
    ///
    /// It creates or upgrades the schema first, unless given --no-migrate. Any number of servers
    /// may start at once on the same database.
    Serve(serve::ServeArgs),
    /// Enqueue the tasks of a file, all or none
    Enqueue(enqueue::EnqueueArgs),
    /// Run a command for each task
    Work(work::WorkArgs),
    /// Lease tasks, in the order in which to start them
    Claim(claim::ClaimArgs),
    /// Mark claimed tasks done
    Complete(outcome::CompleteArgs),
    /// Report that claimed tasks failed
    Fail(outcome::FailArgs),
    /// Give claimed tasks back, with no attempt spent
    Release(outcome::ReleaseArgs),
    /// Extend the leases of claimed tasks
    Heartbeat(outcome::HeartbeatArgs),
    /// Settle expired leases, deadlines, retries, batches and schedules, and remove old tasks
    Scan(scan::ScanArgs),
    /// Show who is waiting and who is running
    Status(status::StatusArgs),
    /// Print what happened to tasks, policies and settings
    Events(events::EventsArgs),
    /// Show, explain, cancel and redrive tasks
    #[command(subcommand)]
    Task(task::Command),
    /// Count a set of tasks together, and run one more when they have ended
    #[command(subcommand)]
    Batch(batch::Command),
    /// Enqueue a task at the times that a cron expression gives
    #[command(subcommand)]
    Schedule(schedule::Command),
    /// Set a tenant's weight, cap, rate or pause
    #[command(subcommand)]
    Key(key::Command),
    /// Pause a queue, or limit it over all tenants
    #[command(subcommand)]
    Queue(limits::QueueCommand),
    /// Pause a task type, or limit it over all tenants
    #[command(subcommand)]
    Type(limits::TypeCommand),
    /// Show and change what every host follows, such as retention
    #[command(subcommand)]
    Settings(settings::Command),
    /// Set policies, keys, limits, schedules and settings from one file, atomically
    Apply(apply::ApplyArgs),
    /// Write, check and roll out scheduling policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Replay a workload under one or more policies, with no database
    Simulate(simulate::Args),
    /// Print a queue's done tasks as a workload for `simulate`, in JSON Lines
    Record(simulate::record::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    exit::finish(read_arguments().and_then(|cli| {
        cli.globals.log.init();
        run(cli.command, &cli.globals)
    }))
}

fn read_arguments() -> Result<Cli> {
    let given = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&given)
        .unwrap_or_else(|error| error.format(&mut Cli::command()).exit());
    let mut cli = serve::with_file(cli)?;
    cli.globals.server.choose(&cli.command, &given)?;
    Ok(cli)
}

#[tokio::main]
async fn run(command: Command, globals: &Globals) -> Result<()> {
    match command {
        Command::Demo(args) => demo::run(args, globals).await,
        Command::Migrate => setup::migrate(globals).await,
        Command::Doctor => setup::doctor(globals).await,
        Command::Serve(args) => serve::run(args, globals).await,
        Command::Enqueue(args) => enqueue::run(args, globals).await,
        Command::Work(args) => work::run(args, globals).await,
        Command::Claim(args) => claim::run(args, globals).await,
        Command::Complete(args) => outcome::complete(args, globals).await,
        Command::Fail(args) => outcome::fail(args, globals).await,
        Command::Release(args) => outcome::release(args, globals).await,
        Command::Heartbeat(args) => outcome::heartbeat(args, globals).await,
        Command::Scan(args) => scan::run(args, globals).await,
        Command::Status(args) => status::run(args, globals).await,
        Command::Events(args) => events::run(args, globals).await,
        Command::Task(command) => task::run(command, globals).await,
        Command::Batch(command) => batch::run(command, globals).await,
        Command::Schedule(command) => schedule::run(command, globals).await,
        Command::Key(command) => key::run(command, globals).await,
        Command::Queue(command) => limits::run_queue(command, globals).await,
        Command::Type(command) => limits::run_type(command, globals).await,
        Command::Settings(command) => settings::run(command, globals).await,
        Command::Apply(args) => apply::run(args, globals).await,
        Command::Policy(command) => policy::run(command, globals).await,
        Command::Simulate(args) => simulate::run(args, globals).await,
        Command::Record(args) => simulate::record::run(args, globals).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "turnwise", &mut script);
            output::write(&script)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        Cli::command().debug_assert();
    }
}
