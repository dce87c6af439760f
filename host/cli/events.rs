//! `turnwise events`

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use turnwise::Event;

use super::{Globals, values};

const PAGE: u32 = 1000;
const POLL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct EventsArgs {
    /// Start after this cursor [default: at the oldest event kept]
    #[arg(
        long,
        value_name = "CURSOR",
        default_value_t = 0,
        hide_default_value = true
    )]
    after: i64,
    /// Keep printing events as they happen
    #[arg(long)]
    follow: bool,
}

pub async fn run(args: EventsArgs, globals: &Globals) -> Result<()> {
    let engine = globals.engine.open().await?;
    let mut cursor = args.after;
    loop {
        let events = match engine.events(cursor, PAGE).await {
            Err(error) if args.follow && error.is_transient() => {
                tracing::warn!("cannot read events, and will try again: {error}");
                Vec::new()
            }
            outcome => outcome?,
        };
        for event in &events {
            globals.output.item(event, describe(event))?;
        }
        match events.last() {
            Some(last) => cursor = last.cursor,
            None if args.follow => tokio::time::sleep(POLL).await,
            None => return Ok(()),
        }
    }
}

fn describe(event: &Event) -> String {
    let mut line = format!(
        "{:>6}  {}  {}",
        event.cursor,
        values::time(event.at),
        event.kind.as_str()
    );
    line.extend(event.task_id.map(|id| format!("  task {id}")));
    line.extend(
        event
            .reason
            .as_deref()
            .map(|reason| format!("  {}", values::excerpt(reason))),
    );
    line
}
