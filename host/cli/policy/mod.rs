//! `turnwise policy ...`

mod bench;
mod build;
mod check;
pub mod file;
mod new;
mod order;
mod rollout;
mod subject;

use anyhow::Result;
use clap::Subcommand;

use super::Globals;

#[derive(Subcommand)]
pub enum Command {
    /// Start a Rust project for a new policy
    New(new::Args),
    /// Build a Rust project into a component
    Build(build::Args),
    /// Try a policy on generated inputs, under production limits
    Check(check::Args),
    /// Time a policy's calls, and count their fuel
    Bench(bench::Args),
    /// Order batches from standard input, with no database
    Order(order::Args),
    #[command(flatten)]
    Rollout(rollout::Command),
}

pub async fn run(command: Command, globals: &Globals) -> Result<()> {
    match command {
        Command::New(args) => new::run(args, globals.output),
        Command::Build(args) => build::run(args, globals.output),
        Command::Check(args) => check::run(args, globals.output).await,
        Command::Bench(args) => bench::run(args, globals.output).await,
        Command::Rollout(command) => rollout::run(command, globals).await,
        Command::Order(args) => order::run(args, globals.output).await,
    }
}
