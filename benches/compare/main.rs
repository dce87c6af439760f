//! Turnwise's side of `scripts/compare`. Each measure also runs alone, and prints one JSON line:
//!
//! ```sh
//! cargo bench --bench compare -- --far drain --via http --hosts 8
//! ```

mod backlog;
mod console;
mod crowd;
mod drain;
mod endurance;
mod fixture;
mod floor;
mod http;
mod latency;
mod ledger;
mod memory;
mod policy;
mod producers;
mod relay;
mod retries;
mod scale;
mod schedules;
mod server;
mod setup;
mod workers;

use std::{env, io};

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};
use serde_json::{Value, json};
use tracing_subscriber::filter::LevelFilter;

use crate::server::{Profile, Server};

/// Measures Turnwise, and prints one JSON line.
#[derive(Parser)]
struct Arguments {
    /// Default: a private server. The schemas turnwise_bench and turnwise_bench_small are replaced.
    #[arg(long, env = "DATABASE_URL", global = true, hide_env_values = true)]
    database_url: Option<String>,
    #[command(flatten)]
    profile: Profile,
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
    /// Single enqueues in SQL on many connections, and the same with a NOTIFY in each
    Producers(producers::Producers),
    /// The policy's calls in one claim, and that claim
    Policy(policy::InsidePolicy),
    /// php-compat as a component and as native code
    Native(policy::Native),
    /// The scan of a backlog of due retries
    Retries(retries::Retries),
    /// The ticks of many schedules that are due at once
    Schedules(schedules::Schedules),
    /// A claim and an idle scan among future tasks, finished tasks and idle tenants
    Crowd(crowd::Crowd),
    /// A claim on a deep backlog and on a shallow one
    Scale(scale::Scale),
    /// The console's pages on a large deployment, and claims with and without a reader
    Console(console::Console),
    /// A host's memory on a deep backlog and on a shallow one
    Memory(memory::Memory),
    /// Enqueue beside drain before, under and after an old snapshot
    Snapshot(endurance::Snapshot),
    /// Enqueue beside drain, for five windows of time
    Soak(endurance::Soak),
    /// Prints where a private server listens, and keeps it until standard input ends
    ///
    /// Each line of input gets a line with the round trip since the last.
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

    let Arguments {
        database_url,
        profile,
        command,
    } = arguments;
    match (command, database_url) {
        (Command::Cluster, _) => keep(&profile.start()?)?,
        (Command::Host(host), url) => host.run(&url.unwrap_or_default())?,
        (command, Some(url)) => {
            ensure!(
                profile.is_default(),
                "--far and --server-setting are for a private server; unset DATABASE_URL"
            );
            println!("{}", measure(command, &url)?);
        }
        (command, None) => {
            let server = profile.start()?;
            let mut figures = measure(command, &server.url())?;
            if let Some(round_trip) = server.round_trip_ms() {
                figures["round_trip_ms"] = round_trip.into();
            }
            println!("{figures}");
        }
    }
    Ok(())
}

fn keep(server: &Server) -> Result<()> {
    println!("{}", server.address());
    for line in io::stdin().lines() {
        line?;
        println!("{}", json!({ "round_trip_ms": server.round_trip_ms() }));
    }
    Ok(())
}

#[tokio::main]
async fn measure(command: Command, url: &str) -> Result<Value> {
    match command {
        Command::Drain(measure) => measure.run(url).await,
        Command::Floor(measure) => measure.run(url).await,
        Command::Latency(measure) => measure.run(url).await,
        Command::Producers(measure) => measure.run(url).await,
        Command::Policy(measure) => measure.run(url).await,
        Command::Native(measure) => measure.run().await,
        Command::Retries(measure) => measure.run(url).await,
        Command::Schedules(measure) => measure.run(url).await,
        Command::Crowd(measure) => measure.run(url).await,
        Command::Scale(measure) => measure.run(url).await,
        Command::Console(measure) => measure.run(url).await,
        Command::Memory(measure) => measure.run(url).await,
        Command::Snapshot(measure) => measure.run(url).await,
        Command::Soak(measure) => measure.run(url).await,
        Command::Cluster | Command::Host(_) => unreachable!("they measure nothing"),
    }
}
