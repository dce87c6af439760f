//! `turnwise events`

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tokio::time::sleep;
use turnwise::admin::{LARGEST_PAGE, ListEvents, Order};
use turnwise::text::shorten;
use turnwise::{Event, EventKind, Role};

use super::admin::{Admin, is_transient};
use super::{Globals, values};

const POLL: Duration = Duration::from_millis(500);
const SHOWN_CHARACTERS: usize = 120;

#[derive(Args)]
pub struct EventsArgs {
    /// Only events of this kind, such as parked or key_changed
    #[arg(long, value_parser = values::named::<EventKind>)]
    kind: Option<EventKind>,
    /// Only events about this queue
    #[arg(long)]
    queue: Option<String>,
    /// Only events about this task
    #[arg(long, value_name = "ID")]
    task: Option<i64>,
    /// Only what a request over HTTP caused with this role, such as admin
    #[arg(long, value_parser = values::named::<Role>)]
    role: Option<Role>,
    /// Start with the newest event, and go back
    #[arg(long, conflicts_with = "follow")]
    newest: bool,
    /// Start after this cursor [default: at the oldest event kept, or the newest]
    #[arg(long, value_name = "CURSOR")]
    after: Option<i64>,
    /// The most events to print [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Keep printing events as they happen
    #[arg(long)]
    follow: bool,
}

pub async fn run(args: EventsArgs, globals: &Globals) -> Result<()> {
    let admin = Admin::open(globals).await?;
    let mut request = ListEvents {
        kind: args.kind,
        queue: args.queue,
        task: args.task,
        role: args.role,
        order: args.newest.then_some(Order::Newest),
        after: args.after,
        limit: None,
    };
    let (mut left, mut failing) = (args.limit.unwrap_or(usize::MAX), false);
    while left > 0 {
        request.limit = Some(left.min(LARGEST_PAGE as usize) as u32);
        let page = match admin.send(&request).await {
            Err(error) if args.follow && is_transient(&error) => {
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
        left -= page.events.len();
        request.after = Some(page.cursor);
        match (page.events.is_empty(), args.follow) {
            (false, _) => {}
            (true, true) => sleep(POLL).await,
            (true, false) => break,
        }
    }
    Ok(())
}

fn describe(event: &Event) -> String {
    let mut line = format!(
        "{:>6}  {}  {}",
        event.cursor,
        values::time(event.at),
        event.kind.as_str()
    );
    line.extend(event.task_id.map(|id| format!("  task {id}")));
    if let Some(reason) = &event.reason {
        line += &format!("  {}", shorten(reason, SHOWN_CHARACTERS));
    }
    if let (Some(queue), None) = (&event.queue, event.task_id) {
        line += &format!("  on {queue}");
    }
    line.extend(event.role.map(|role| format!("  by {role}")));
    line
}
