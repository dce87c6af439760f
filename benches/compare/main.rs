//! Turnwise's side of `scripts/compare`. Each measure also runs alone, and prints one JSON line:
//!
//! ```sh
//! cargo bench --bench compare -- drain --policy fair-share --keys 1000
//! ```

mod crowd;
mod drain;
mod endurance;
mod fixture;
mod floor;
mod latency;
mod ledger;
mod memory;
mod policy;
mod retries;
mod scale;
mod setup;
mod workers;

use std::{env, io};

use anyhow::Result;
use clap::{Parser, Subcommand};
use serde_json::json;
use tracing_subscriber::filter::LevelFilter;

/// Measures Turnwise, and prints one JSON line.
#[derive(Parser)]
struct Arguments {
    /// Default: a private server. The schemas turnwise_bench and turnwise_bench_small are replaced.
    #[arg(long, env = "DATABASE_URL", global = true, hide_env_values = true)]
    database_url: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Bulk enqueue, then the drain of those tasks
    Drain(drain::Drain),
    /// The same with a bare SKIP LOCKED and a delete
    Floor(floor::Floor),
    /// From the enqueue call to the handler's start, on an idle queue
    Latency(latency::Latency),
    /// The policy's calls in one claim, and that claim
    Policy(policy::InsidePolicy),
    /// php-compat as a component and as native code
    Native(policy::Native),
    /// The scan of a backlog of due retries
    Retries(retries::Retries),
    /// A claim and an idle scan among future tasks, finished tasks and idle tenants
    Crowd(crowd::Crowd),
    /// A claim on a deep backlog and on a shallow one
    Scale(scale::Scale),
    /// A host's memory on a deep backlog and on a shallow one
    Memory(memory::Memory),
    /// Enqueue beside drain before, under and after an old snapshot
    Snapshot(endurance::Snapshot),
    /// Enqueue beside drain, for five windows of time
    Soak(endurance::Soak),
    /// Prints where a private server listens, and keeps it until standard input ends
    Cluster,
    /// The process whose memory is measured
    #[command(hide = true)]
    Host(memory::Host),
}

fn main() -> Result<()> {
    // `cargo bench` adds this flag.
    let arguments = Arguments::parse_from(env::args_os().filter(|word| word != "--bench"));
    // A background service only logs its errors.
    let log = tracing_subscriber::fmt().with_max_level(LevelFilter::WARN);
    log.with_writer(io::stderr).init();

    match (arguments.command, arguments.database_url) {
        (Command::Cluster, _) => {
            let cluster = fixture::cluster()?;
            let place = json!({ "url": cluster.url(), "socket_dir": cluster.socket_dir() });
            println!("{place}");
            io::copy(&mut io::stdin(), &mut io::sink())?;
            Ok(())
        }
        (command, Some(url)) => measure(command, &url),
        (command, None) => measure(command, fixture::cluster()?.url()),
    }
}

#[tokio::main]
async fn measure(command: Command, url: &str) -> Result<()> {
    let figures = match command {
        Command::Drain(measure) => measure.run(url).await?,
        Command::Floor(measure) => measure.run(url).await?,
        Command::Latency(measure) => measure.run(url).await?,
        Command::Policy(measure) => measure.run(url).await?,
        Command::Native(measure) => measure.run().await?,
        Command::Retries(measure) => measure.run(url).await?,
        Command::Crowd(measure) => measure.run(url).await?,
        Command::Scale(measure) => measure.run(url).await?,
        Command::Memory(measure) => measure.run(url).await?,
        Command::Snapshot(measure) => measure.run(url).await?,
        Command::Soak(measure) => measure.run(url).await?,
        Command::Host(host) => return host.run(url).await,
        Command::Cluster => unreachable!("it needs no runtime"),
    };
    println!("{figures}");
    Ok(())
}
