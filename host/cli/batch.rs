//! `turnwise batch ...`

use anyhow::Result;
use clap::Subcommand;
use turnwise::admin::{CancelBatch, CloseBatch, LARGEST_PAGE, ListBatches, OpenBatch, ShowBatch};
use turnwise::{Batch, BatchState, Payload};

use super::Globals;
use super::admin::Admin;
use super::output::{Listing, Output};
use super::values::{self, cell};

#[derive(Subcommand)]
pub enum Command {
    /// Open a batch; tasks join it by giving its id as their `batch`
    Open {
        /// The task to enqueue once the batch is closed and each member is done, parked or cancelled
        #[arg(long, value_name = "TASK_JSON", value_parser = values::json)]
        then: Option<Payload>,
    },
    /// Let a batch end; only its live members' children may still join it
    Close {
        /// The batch
        id: i64,
    },
    /// Show a batch's state and counts
    Show {
        /// The batch
        id: i64,
    },
    /// Close a batch and cancel its members; its `then` task still runs
    Cancel {
        /// The batch
        id: i64,
    },
    /// List batches by id
    List {
        /// Only those that are open, closed or ended
        #[arg(long, value_parser = values::named::<BatchState>)]
        state: Option<BatchState>,
        /// Only those with a greater id
        #[arg(long, value_name = "ID")]
        after: Option<i64>,
        /// The most to show [default: 100 as text, all as JSON]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
    },
}

const HEADINGS: [&str; 9] = [
    "ID",
    "STATE",
    "TOTAL",
    "LIVE",
    "DONE",
    "PARKED",
    "CANCELLED",
    "THEN",
    "ERROR",
];

pub async fn run(command: Command, globals: &Globals) -> Result<()> {
    let (admin, output) = (Admin::open(globals).await?, globals.output);
    let batch = match command {
        Command::Open { then } => admin.send(&OpenBatch { then }).await?,
        Command::Close { id } => admin.send(&CloseBatch { id }).await?,
        Command::Show { id } => admin.send(&ShowBatch { id }).await?,
        Command::Cancel { id } => admin.send(&CancelBatch { id }).await?,
        Command::List {
            state,
            after,
            limit,
        } => return list(state, after, Listing::new(limit, output), &admin, output).await,
    };
    output.table(&[batch], HEADINGS, row)
}

async fn list(
    state: Option<BatchState>,
    mut after: Option<i64>,
    listing: Listing,
    admin: &Admin,
    output: Output,
) -> Result<()> {
    let mut shown = 0;
    while shown < listing.limit {
        let limit = Some(LARGEST_PAGE.min(listing.limit - shown));
        let page = admin
            .send(&ListBatches {
                state,
                after,
                limit,
            })
            .await?;
        match shown {
            0 => output.table(&page.batches, HEADINGS, row)?,
            _ => output.more_rows(&page.batches, HEADINGS, row)?,
        }
        shown += page.batches.len() as u32;
        after = page.after;
        if after.is_none() {
            break;
        }
    }
    listing.finish(shown as usize)
}

fn row(batch: &Batch) -> [String; 9] {
    [
        batch.id.to_string(),
        batch.state.to_string(),
        batch.total.to_string(),
        batch.live().to_string(),
        batch.done.to_string(),
        batch.parked.to_string(),
        batch.cancelled.to_string(),
        cell(batch.then_id),
        cell(batch.error.as_ref()),
    ]
}
