//! Cancels and redrives one task, or all that match.
//!
//! For many, a page first says how many match. The change then goes no further than the newest of
//! those, and in steps, each of which answers with a form for the next. It does not begin if more
//! have come to match.

use std::time::{Duration, Instant};

use maud::html;

use crate::admin::console::search;
use crate::admin::{CancelTasks, ChangedTasks, LARGEST_PAGE, ListTasks, RedriveTasks, TaskChange};
use crate::http::console::html::Page;
use crate::http::console::html::format::{number, several};
use crate::http::console::html::parts::{Tone, badge};
use crate::http::console::link::Link;
use crate::http::console::pages::tasks::{FILTERS, read_filters};
use crate::http::console::visit::missing;
use crate::http::console::{Named, Visit, action, page};
use crate::http::problem::Problem;
use crate::lifecycle::Action;
use crate::model::Invalid;

const STEP: Duration = Duration::from_secs(2);

const FILTER_FIELDS: &[&str] = &["state", "queue", "key", "type", "flow", "batch", "reason"];
const STEP_FIELDS: &[&str] = &[
    "state", "queue", "key", "type", "flow", "batch", "reason", "up_to", "counted", "after",
    "changed", "left",
];

pub fn routes() -> Vec<Named> {
    vec![
        action(("cancel", &["id"]), |visit| one(visit, CANCEL)),
        action(("redrive", &["id"]), |visit| one(visit, REDRIVE)),
        page(("confirm-cancel", FILTER_FIELDS), |visit| {
            confirm(visit, CANCEL)
        }),
        page(("confirm-redrive", FILTER_FIELDS), |visit| {
            confirm(visit, REDRIVE)
        }),
        action((CANCEL.route, STEP_FIELDS), |visit| step(visit, CANCEL)),
        action((REDRIVE.route, STEP_FIELDS), |visit| step(visit, REDRIVE)),
    ]
}

#[derive(Clone, Copy)]
struct Change {
    action: Action,
    /// Of the action on all that match.
    route: &'static str,
    verb: &'static str,
    past: &'static str,
    effect: &'static str,
}

const CANCEL: Change = Change {
    action: Action::Cancel,
    route: "cancel-all",
    verb: "Cancel",
    past: "Cancelled",
    effect: "This cannot be undone. Workers hear of it at their next heartbeat.",
};

const REDRIVE: Change = Change {
    action: Action::Redrive,
    route: "redrive-all",
    verb: "Redrive",
    past: "Redrove",
    effect: "These parked tasks become ready again.",
};

impl Change {
    async fn send(self, visit: &Visit, change: TaskChange) -> Result<ChangedTasks, Problem> {
        match self.action {
            Action::Cancel => visit.send(&CancelTasks(change)).await,
            Action::Redrive => visit.send(&RedriveTasks(change)).await,
        }
    }

    fn outcome(self, changed: u64, left: u64) -> String {
        let changed = format!("{} {}.", self.past, several(changed, "task"));
        match left {
            0 => changed,
            _ => format!(
                "{changed} {} stayed parked: a live task has the same unique key.",
                number(left)
            ),
        }
    }
}

async fn one(visit: Visit, change: Change) -> Result<Page, Problem> {
    let id = visit.id()?;
    let named = TaskChange {
        ids: Some(vec![id]),
        ..TaskChange::default()
    };
    let reply = change.send(&visit, named).await?;
    let outcome = change.outcome(reply.tasks.len() as u64, reply.still_parked.len() as u64);
    Ok(Page::done(&outcome, &Link::task(id)))
}

async fn confirm(visit: Visit, change: Change) -> Result<Page, Problem> {
    let (here, filters) = (&visit.here, read_filters(&visit)?);
    let matches = visit
        .read(search::affected(
            visit.engine(),
            &filters,
            change.action,
            None,
        ))
        .await?;
    let order = format!("{} {}", change.verb, several(matches.tasks, "task"));
    let body = html! {
        section.empty {
            h1 { @if matches.tasks == 0 { "Nothing to " (change.verb.to_lowercase()) } @else { (order) "?" } }
            p {
                @for (label, name) in [("State", "state")].into_iter().chain(FILTERS) {
                    @if let Some(value) = here.get(name) { (badge(Tone::Plain, &format!("{label}: {value}"))) }
                }
            }
            @if matches.tasks > 0 { p { (change.effect) " Tasks that are enqueued from now on are left alone." } }
            div.actions {
                a.button href=(here.clone().renamed("tasks")) { "Back" }
                @if let Some(newest) = matches.newest.filter(|_| visit.may_act()) {
                    form method="post" action=(here.clone().renamed(change.route).with("up_to", newest).with("counted", matches.tasks)) data-leaves {
                        button.danger { (order) }
                    }
                }
            }
        }
    };
    Ok(Page::new(change.verb, body).still())
}

async fn step(visit: Visit, change: Change) -> Result<Page, Problem> {
    let (began, filters) = (Instant::now(), read_filters(&visit)?);
    let up_to = visit.number("up_to")?.ok_or_else(|| missing("up_to"))?;
    let mut after = visit.number("after")?;
    let mut changed = u64::from(visit.number::<u32>("changed")?.unwrap_or(0));
    let mut left = u64::from(visit.number::<u32>("left")?.unwrap_or(0));
    if let Some(counted) = visit.number::<u32>("counted")? {
        let matches = search::affected(visit.engine(), &filters, change.action, Some(up_to));
        let now = visit.read(matches).await?.tasks;
        if now > counted.into() {
            let problem = format!(
                "{} match by now; reload this page to confirm that",
                several(now, "task")
            );
            return Err(Invalid::new("counted", problem).into());
        }
    }
    loop {
        let page = TaskChange {
            matching: ListTasks {
                after,
                limit: Some(LARGEST_PAGE),
                ..filters.clone()
            },
            up_to: Some(up_to),
            ..TaskChange::default()
        };
        let reply = change.send(&visit, page).await?;
        changed += reply.tasks.len() as u64;
        left += reply.still_parked.len() as u64;
        after = reply.after;
        if after.is_none() || began.elapsed() > STEP {
            break;
        }
    }

    let progress = ["up_to", "counted", "after", "changed", "left"];
    let list = progress
        .into_iter()
        .fold(visit.here.clone(), Link::without)
        .renamed("tasks");
    let Some(after) = after else {
        return Ok(Page::done(&change.outcome(changed, left), &list));
    };
    let next = visit
        .here
        .clone()
        .without("counted")
        .with("after", after)
        .with("changed", changed)
        .with("left", left);
    let body = html! {
        section.empty {
            h1 { (change.past) " " (several(changed, "task")) " so far…" }
            p { "It goes on while this page is open." }
            div.actions {
                a.button href=(list) { "Stop" }
                form method="post" action=(next) data-leaves data-goes-on { button.primary { "Go on" } }
            }
        }
    };
    Ok(Page::new(change.verb, body).still())
}
