//! `turnwise events`

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tokio::time::sleep;
use turnwise::Event;
use turnwise::admin::{LARGEST_PAGE, ListEvents};

use super::admin::Admin;
use super::{Globals, values};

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
    let admin = Admin::open(globals).await?;
    let mut request = ListEvents {
        after: Some(args.after),
        limit: Some(LARGEST_PAGE),
    };
    let mut failing = false;
    loop {
        let page = match admin.send(&request).await {
            Err(error) if args.follow && error.is_transient() => {
                if !std::mem::replace(&mut failing, true) {
                    tracing::warn!("cannot read events, and will keep trying: {error}");
                }
                sleep(POLL).await;
                continue;
            }
            outcome => outcome?,
        };
        failing = false;
        for event in &page.events {
            globals.output.item(event, describe(event))?;
        }
        request.after = Some(page.cursor);
        match (page.events.is_empty(), args.follow) {
            (false, _) => {}
            (true, true) => sleep(POLL).await,
            (true, false) => return Ok(()),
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
