//! `turnwise policy bench`: times a policy's calls in the real sandbox.
//!
//! A generated project's criterion benchmark runs this, so that it need not compile a sandbox.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::value_parser;
use serde::Serialize;
use turnwise::policy::check::Input;
use turnwise::policy::{MAX_ITEMS, Policy};

use super::subject::SubjectArgs;
use crate::cli::output::Output;

const DEFAULT_SPAN: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct Args {
    /// Candidates, classes, failures or keys in each call
    #[arg(
        long,
        value_name = "N,N",
        value_delimiter = ',',
        default_value = "10,100,1000"
    )]
    #[arg(value_parser = value_parser!(u32).range(0..=i64::from(MAX_ITEMS)))]
    items: Vec<u32>,
    /// Calls to time at each size [default: as many as take 300ms]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    calls: Option<u64>,
    #[command(flatten)]
    subject: SubjectArgs,
}

#[derive(Serialize)]
struct Timing {
    items: usize,
    calls: u64,
    total_ns: u128,
    /// For one call.
    fuel: u64,
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let subject = args.subject.load().await?;
    let mut timings = Vec::new();
    for items in args.items {
        let input = Input::typical(
            subject.policy.interface(),
            items as usize,
            &subject.attributes,
        );
        timings.push(time(&subject.policy, &input, args.calls).await?);
    }
    output.table(
        &timings,
        ["ITEMS", "CALLS", "TIME PER CALL", "FUEL PER CALL"],
        |timing| {
            let micros = timing.total_ns as f64 / timing.calls as f64 / 1000.0;
            [
                timing.items.to_string(),
                timing.calls.to_string(),
                format!("{micros:.1} µs"),
                timing.fuel.to_string(),
            ]
        },
    )
}

async fn time(policy: &Policy, input: &Input, wanted: Option<u64>) -> Result<Timing> {
    // The first call pays for growing the guest's memory.
    input.ask(policy).await?;
    let started = Instant::now();
    let mut calls = 0;
    loop {
        input.ask(policy).await?;
        calls += 1;
        if wanted.map_or_else(
            || started.elapsed() >= DEFAULT_SPAN,
            |wanted| calls == wanted,
        ) {
            let total_ns = started.elapsed().as_nanos();
            return Ok(Timing {
                items: input.items(),
                calls,
                total_ns,
                fuel: policy.last_usage().fuel,
            });
        }
    }
}
