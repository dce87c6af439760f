//! `turnwise status`

use anyhow::Result;
use clap::Args;
use turnwise::QueueStatus;
use turnwise::admin::{ListClasses, ListQueues};

use super::Globals;
use super::admin::Admin;
use super::output::{Listing, Output};
use super::values::{self, cell};

#[derive(Args)]
pub struct StatusArgs {
    /// Only this queue
    #[arg(long)]
    queue: Option<String>,
    /// Only the N busiest keys [default: 100 as text, all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

pub async fn run(args: StatusArgs, globals: &Globals) -> Result<()> {
    let (admin, output) = (Admin::open(globals).await?, globals.output);
    let listing = Listing::new(args.limit, output);
    let busiest = ListClasses {
        queue: args.queue.clone(),
        limit: listing.limit,
    };
    let classes = admin.send(&busiest).await?.classes;
    if !output.json {
        let queues = admin.send(&ListQueues { queue: args.queue }).await?.queues;
        print_queues(&queues, output)?;
    }
    if !classes.is_empty() {
        output.text("")?;
    }
    let headings = [
        "QUEUE",
        "PRIORITY",
        "KEY",
        "READY",
        "RUNNING",
        "DISPATCHED (5m)",
        "OLDEST WAIT",
    ];
    output.table(&classes, headings, |class| {
        [
            class.queue.clone(),
            class.priority.to_string(),
            class.fairness_key.clone(),
            class.ready.to_string(),
            class.running.to_string(),
            class.dispatched.to_string(),
            cell(class.oldest_wait_s.map(values::seconds)),
        ]
    })?;
    for class in &classes {
        if let Some(reasons) = &class.governed {
            output.text(format_args!(
                "Governed: {} on {}, by {reasons}",
                class.fairness_key, class.queue
            ))?;
        }
    }
    listing.finish(classes.len())
}

fn print_queues(queues: &[QueueStatus], output: Output) -> Result<()> {
    if queues.is_empty() {
        return output.text("No live tasks.");
    }
    let headings = [
        "QUEUE",
        "PAUSED",
        "READY",
        "DELAYED",
        "RUNNING",
        "RETRYING",
        "PARKED",
        "OLDEST WAIT",
    ];
    output.table(queues, headings, |queue| {
        [
            queue.queue.clone(),
            values::yes_or_no(queue.paused).to_owned(),
            queue.ready.to_string(),
            queue.delayed.to_string(),
            queue.running.to_string(),
            queue.retry_wait.to_string(),
            queue.parked.to_string(),
            cell(queue.oldest_wait_s.map(values::seconds)),
        ]
    })
}
