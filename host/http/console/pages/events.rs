//! The event log, newest first.

use maud::{Markup, html};
use serde_json::Value;

use crate::admin::console::search;
use crate::http::console::html::Page;
use crate::http::console::html::format::{Text, both_ends, moment, or_none};
use crate::http::console::html::forms::filters;
use crate::http::console::html::parts::{
    PAGE_SIZE, Tone, badge, heading, link, search_pager, tabs, task_link,
};
use crate::http::console::html::table::Column::{Name, Number, Wide};
use crate::http::console::html::table::table;
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::model::{EventKind, Invalid, Timestamp};
use crate::store::console::{EventFilter, EventLine};

pub const ROUTE: Route = ("events", &["kind", "queue", "before"]);

/// Stands for every kind that is not about one task.
const CHANGES: &str = "changes";

const TABS: [(Option<&str>, &str); 6] = [
    (None, "All"),
    (Some(CHANGES), "Changes"),
    (Some("key_stalled"), "Stalls"),
    (Some("failed"), "Failed"),
    (Some("parked"), "Parked"),
    (Some("cancelled"), "Cancelled"),
];

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let here = &visit.here;
    let kind = here.get("kind").filter(|kind| *kind != CHANGES);
    let filter = EventFilter {
        queue: here.get("queue"),
        kind: kind.map(known_kind).transpose()?,
        without_tasks: here.get("kind") == Some(CHANGES),
    };
    let searching = search::events(visit.engine(), &filter, visit.number("before")?, PAGE_SIZE);
    let (found, now) = (visit.read(searching).await?, visit.now().await?);
    let columns = [
        Name("Event"),
        Name("Task"),
        Name("Queue"),
        Wide("Detail"),
        Name("By"),
        Number("When"),
    ];
    let rows = found
        .items
        .iter()
        .map(|event| (event.cursor, row(here, event, now)));
    let if_empty = match found.before {
        Some(_) => "None among the newest matches.",
        None => "No event matches.",
    };
    let body = html! {
        (heading("Events", html! { "Newest first" }, html! {}))
        section.card {
            (filters(here, &["kind"], &[("Queue", "queue")]))
            (tabs(here, ("kind", here.get("kind")), TABS))
            (table(columns, rows, if_empty))
            (search_pager(here, &found))
        }
    };
    Ok(Page::new("Events", body))
}

fn known_kind(name: &str) -> Result<EventKind, Invalid> {
    let kind = serde_json::from_value(Value::from(name)).ok();
    kind.filter(|kind| *kind != EventKind::Unknown)
        .ok_or_else(|| Invalid::expected("kind", "the kind of an event, such as failed", name))
}

fn row(here: &Link, event: &EventLine, now: Timestamp) -> [Markup; 6] {
    let tone = match known_kind(&event.kind) {
        Ok(EventKind::Done | EventKind::BatchEnded) => Tone::Good,
        Ok(EventKind::Failed) => Tone::Warning,
        Ok(EventKind::Parked | EventKind::KeyStalled | EventKind::PolicyQuarantined) => Tone::Bad,
        Ok(EventKind::Cancelled) | Err(_) => Tone::Plain,
        Ok(_) => Tone::Active,
    };
    let same_kind = here.clone().without("before").with("kind", &event.kind);
    [
        html! { a href=(same_kind) { (badge(tone, &event.kind.replace('_', " "))) } },
        or_none(event.task_id.map(task_link)),
        or_none(
            event
                .queue
                .as_deref()
                .map(|queue| link(Link::queue(queue), queue)),
        ),
        both_ends(event.reason.as_deref().unwrap_or_default()),
        or_none(event.role.as_deref().map(Text)),
        moment(event.at, now),
    ]
}
