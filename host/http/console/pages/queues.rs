//! Every queue that has work or limits.

use std::collections::BTreeSet;

use maud::{Markup, html};

use crate::admin::console::{QueueCensus, limits_in_force};
use crate::http::console::html::Page;
use crate::http::console::html::controls::limit_badges;
use crate::http::console::html::format::{number, wait};
use crate::http::console::html::parts::{Paging, count_link, counted, heading, link};
use crate::http::console::html::table::Column::{Actions, Name, Number};
use crate::http::console::html::table::table;
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::model::{LimitSettings, TaskState};

pub const ROUTE: Route = ("queues", &["page"]);

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let paging = Paging::of(&visit)?;
    let Some(census) = visit.census().await? else {
        return Ok(Page::counting("Queues"));
    };
    let limits = visit.read(visit.engine().limit_settings(None)).await?;
    let now = visit.now().await?;
    let limited = limits.iter().filter_map(|limit| limit.queue.as_ref());
    let names: BTreeSet<_> = census.queues.keys().chain(limited).collect();

    let columns = [
        Name("Queue"),
        Number("Tenants"),
        Number("Ready"),
        Number("Delayed"),
        Number("Running"),
        Number("Awaiting retry"),
        Number("Parked"),
        Number("Last 5 min"),
        Number("Oldest wait"),
        Actions,
    ];
    let unused = QueueCensus::default();
    let rows = paging.cut(&names).map(|&name| {
        let queue = census.queues.get(name).unwrap_or(&unused);
        let limit = limits_in_force(&limits, name, None);
        let of_queue = |page| Link::queue(name).renamed(page);
        let tasks =
            |count, state: TaskState| count_link(count, of_queue("tasks").with("state", state));
        let cells = [
            html! { (link(Link::queue(name), name)) " " (limit_badges(&limit)) },
            count_link(queue.tenants.len() as u64, of_queue("tenants")),
            tasks(queue.tally.ready, TaskState::Ready),
            tasks(queue.tally.delayed, TaskState::Ready),
            tasks(queue.tally.running, TaskState::Leased),
            tasks(queue.tally.retry_wait, TaskState::RetryWait),
            tasks(queue.tally.parked, TaskState::Parked),
            html! { (number(queue.executions)) },
            html! { (wait(queue.tally.waiting_since, census.at)) },
            pause_or_resume(&visit, name, &limit),
        ];
        (name, cells)
    });
    let body = html! {
        (heading("Queues", counted(census.at, now), html! {}))
        section.card {
            (table(columns, rows, "No queue has work. A queue begins with its first task."))
            (paging.pager(&visit.here, names.len()))
        }
    };
    Ok(Page::new("Queues", body))
}

pub fn pause_or_resume(visit: &Visit, queue: &str, limit: &LimitSettings) -> Markup {
    let action = |paused| {
        Link::queue(queue)
            .renamed("pause-queue")
            .with("paused", paused)
    };
    match limit.paused {
        Some(true) => visit.button(action(false), "Resume"),
        _ => visit.confirm(
            action(true),
            "Pause",
            &format!("Pause the queue {queue}?"),
            "No tenant's task starts until it is resumed. Those that are running go on.",
        ),
    }
}
