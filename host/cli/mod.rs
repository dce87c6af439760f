//! The command line: its grammar, and which function runs each command.

mod exit;
mod input;
mod logging;
mod output;
mod policy;
mod sandbox;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};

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
    /// The Postgres server, as postgres://user:password@host/database
    #[arg(
        long,
        global = true,
        env = "DATABASE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub database_url: Option<String>,
    /// The schema that holds Turnwise's tables
    #[arg(
        long,
        global = true,
        env = "TURNWISE_SCHEMA",
        default_value = "turnwise"
    )]
    pub schema: String,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Write, check and roll out scheduling policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Print a completion script for a shell
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let Cli { command, globals } = Cli::parse();
    logging::init();
    exit::report(run(command, &globals))
}

#[tokio::main]
async fn run(command: Command, globals: &Globals) -> Result<()> {
    match command {
        Command::Policy(command) => policy::run(command, globals).await,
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
