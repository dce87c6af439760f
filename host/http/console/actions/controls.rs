//! Pauses and limits of keys, types and queues.

use std::time::Duration;

use super::paused_or_resumed;
use crate::admin::{ClearKey, ClearLimit, PauseQueue, Resume, SetKey, SetLimit, parse};
use crate::http::console::html::Page;
use crate::http::console::link::Link;
use crate::http::console::visit::missing;
use crate::http::console::{Named, Visit, action};
use crate::http::problem::Problem;
use crate::model::{Invalid, parse_duration};

const KEY_FIELDS: &[&str] = &[
    "key",
    "queue",
    "weight",
    "max_running",
    "flow_max_running",
    "rate",
    "paused",
    "for",
];
const LIMIT_FIELDS: &[&str] = &["queue", "type", "max_running", "rate", "paused", "for"];

pub fn routes() -> Vec<Named> {
    vec![
        action(("set-key", KEY_FIELDS), set_key),
        action(("clear-key", &["key", "queue"]), clear_key),
        action(("set-limit", LIMIT_FIELDS), set_limit),
        action(("clear-limit", &["queue", "type"]), clear_limit),
        action(("resume", &["queue", "key", "type"]), resume),
        action(("pause-queue", &["queue", "paused"]), pause_queue),
    ]
}

async fn set_key(visit: Visit) -> Result<Page, Problem> {
    let request = SetKey {
        key: visit.required("key")?,
        queue: visit.text("queue"),
        weight: visit.parse_with("weight", parse::weight)?,
        max_running: visit.parse_with("max_running", parse::cap)?,
        flow_max_running: visit.parse_with("flow_max_running", parse::cap)?,
        rate: visit.parse_with("rate", parse::rate)?,
        paused: visit.flag("paused")?,
        lasting: lasting(&visit)?,
        ..SetKey::default()
    };
    let settings = visit.send(&request).await?;
    let back = match &settings.queue {
        Some(queue) => Link::tenant(queue, &settings.key),
        None => Link::to("tenants").with("search", &settings.key),
    };
    Ok(Page::done(
        &outcome(&settings.key, request.paused, request.lasting),
        &back,
    ))
}

async fn clear_key(visit: Visit) -> Result<Page, Problem> {
    let request = ClearKey {
        key: visit.required("key")?,
        queue: visit.text("queue"),
    };
    let key = visit.send(&request).await?.key;
    let back = Link::to("tenants").with("search", &key);
    Ok(Page::done(
        &format!("Cleared the settings of {key}."),
        &back,
    ))
}

async fn set_limit(visit: Visit) -> Result<Page, Problem> {
    let queue = visit.required("queue")?;
    let request = SetLimit {
        queue: Some(queue.clone()),
        task_type: visit.text("type"),
        max_running: visit.parse_with("max_running", parse::cap)?,
        rate: visit.parse_with("rate", parse::rate)?,
        paused: visit.flag("paused")?,
        lasting: lasting(&visit)?,
    };
    visit.send(&request).await?;
    let subject = request.task_type.as_ref().unwrap_or(&queue);
    Ok(Page::done(
        &outcome(subject, request.paused, request.lasting),
        &Link::queue(&queue),
    ))
}

async fn clear_limit(visit: Visit) -> Result<Page, Problem> {
    let request = ClearLimit {
        queue: visit.text("queue"),
        task_type: visit.text("type"),
    };
    visit.send(&request).await?;
    let back = request
        .queue
        .as_deref()
        .map_or(Link::to("queues"), Link::queue);
    Ok(Page::done("Cleared the limits.", &back))
}

async fn resume(visit: Visit) -> Result<Page, Problem> {
    let queue = visit.required("queue")?;
    let (name, back, request) = match visit.text("type") {
        Some(name) => (
            name.clone(),
            Link::queue(&queue),
            Resume::Type { queue, name },
        ),
        None => {
            let name = visit.required("key")?;
            (
                name.clone(),
                Link::tenant(&queue, &name),
                Resume::Key { queue, name },
            )
        }
    };
    visit.send(&request).await?;
    Ok(Page::done(&outcome(&name, Some(false), None), &back))
}

async fn pause_queue(visit: Visit) -> Result<Page, Problem> {
    let request = PauseQueue {
        queue: visit.required("queue")?,
        paused: visit.flag("paused")?.ok_or_else(|| missing("paused"))?,
    };
    let PauseQueue { queue, paused } = visit.send(&request).await?;
    Ok(Page::done(
        &outcome(&queue, Some(paused), None),
        &Link::queue(&queue),
    ))
}

fn lasting(visit: &Visit) -> Result<Option<Duration>, Invalid> {
    visit.parse_with("for", |text| parse_duration("for", text))
}

fn outcome(subject: &str, paused: Option<bool>, lasting: Option<Duration>) -> String {
    let verb = paused.map_or("Changed the limits of", paused_or_resumed);
    match lasting {
        Some(span) => format!("{verb} {subject} for {}.", humantime::format_duration(span)),
        None => format!("{verb} {subject}."),
    }
}
