//! Batches, and how far each has come.

use maud::{Markup, html};

use super::tasks;
use crate::admin::console::search;
use crate::admin::{ListTasks, ShowBatch};
use crate::http::console::html::Page;
use crate::http::console::html::format::{Text, moment, number, or_none, several};
use crate::http::console::html::parts::{
    PAGE_SIZE, Tone, badge, card, count_link, facts, heading, link, search_pager, tabs, task_link,
};
use crate::http::console::html::table::Column::{Name, Number, Wide};
use crate::http::console::html::table::table;
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::model::{Batch, BatchState, TaskState};

pub const LIST: Route = ("batches", &["state", "before"]);
pub const ONE: Route = ("batch", &["id"]);

const PARKED_MEMBERS: usize = 10;

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    let (here, state) = (&visit.here, visit.parse("state")?);
    let searching = search::batches(visit.engine(), state, visit.number("before")?, PAGE_SIZE);
    let (found, now) = (visit.read(searching).await?, visit.now().await?);
    let columns = [
        Name("Batch"),
        Name("State"),
        Wide("Progress"),
        Number("Tasks"),
        Number("Parked"),
        Number("Opened"),
        Number("Ended"),
    ];
    let rows = found.items.iter().map(|batch| {
        let cells = [
            link(Link::batch(batch.id), &format!("#{}", batch.id)),
            state_badge(batch),
            progress(batch),
            count_link(batch.total, members(batch)),
            count_link(
                batch.parked,
                members(batch).with("state", TaskState::Parked),
            ),
            moment(batch.opened_at, now),
            or_none(batch.ended_at.map(|end| moment(end, now))),
        ];
        (batch.id, cells)
    });
    let states = [
        (None, "All"),
        (Some("open"), "Open"),
        (Some("closed"), "Closed"),
        (Some("ended"), "Ended"),
    ];
    let body = html! {
        (heading("Batches", html! { "Newest first" }, html! {}))
        section.card {
            (tabs(here, ("state", here.get("state")), states))
            (table(columns, rows, "No batch. One counts a set of tasks, and can enqueue another when they have ended."))
            (search_pager(here, &found))
        }
    };
    Ok(Page::new("Batches", body))
}

pub async fn one(visit: Visit) -> Result<Page, Problem> {
    let id = visit.id()?;
    let (batch, now) = (visit.send(&ShowBatch { id }).await?, visit.now().await?);
    let filters = ListTasks {
        batch: Some(id),
        state: Some(TaskState::Parked),
        ..ListTasks::default()
    };
    let parked = search::tasks(visit.engine(), &filters, None, PARKED_MEMBERS);
    let parked = visit.read(parked).await?.items;

    let title = format!("Batch #{id}");
    let in_state = |state: TaskState| members(&batch).with("state", state);
    let details = facts([
        ("Tasks", Some(count_link(batch.total, members(&batch)))),
        ("Yet to end", Some(html! { (number(batch.live())) })),
        (
            "Done",
            Some(count_link(batch.done, in_state(TaskState::Done))),
        ),
        (
            "Parked",
            Some(count_link(batch.parked, in_state(TaskState::Parked))),
        ),
        (
            "Cancelled",
            Some(count_link(batch.cancelled, in_state(TaskState::Cancelled))),
        ),
        ("Opened", Some(moment(batch.opened_at, now))),
        ("Ended", batch.ended_at.map(|end| moment(end, now))),
        ("Followed by", batch.then_id.map(task_link)),
    ]);
    let body = html! {
        (heading(&title, state_badge(&batch), actions(&visit, &batch)))
        @if let Some(error) = &batch.error {
            ul.alerts { li.bad { p { b { "The task that follows it cannot be enqueued:" } " " (Text(error)) } } }
        }
        (card("Progress", html! {}, html! { div.lead { (progress(&batch)) } (details) }))
        @if !parked.is_empty() {
            (card("Parked tasks", link(in_state(TaskState::Parked), "All its parked tasks"), tasks::list(&parked, now, "")))
        }
    };
    Ok(Page::new(title, body))
}

fn actions(visit: &Visit, batch: &Batch) -> Markup {
    let (id, to) = (batch.id, |name| Link::batch(batch.id).renamed(name));
    html! {
        a.button href=(members(batch)) { "Tasks" }
        @if batch.state == BatchState::Open {
            (visit.confirm(to("close-batch"), "Close batch", &format!("Close batch #{id}?"), "It takes no new task, and ends once its own have."))
        }
        @if batch.state != BatchState::Ended {
            @let question = format!("Cancel batch #{id} and its {}?", several(batch.live() + batch.parked, "unfinished task"));
            (visit.confirm(to("cancel-batch"), "Cancel batch", &question, "This cannot be undone."))
        }
    }
}

fn members(batch: &Batch) -> Link {
    Link::to("tasks").with("batch", batch.id)
}

fn state_badge(batch: &Batch) -> Markup {
    let tone = match batch.state {
        BatchState::Ended if batch.done == batch.total => Tone::Good,
        BatchState::Ended => Tone::Plain,
        _ => Tone::Active,
    };
    html! {
        (badge(tone, batch.state.as_str()))
        @if batch.cancelled_at.is_some() { (badge(Tone::Plain, "cancelled")) }
        @if batch.error.is_some() { (badge(Tone::Bad, "cannot end")) }
    }
}

fn progress(batch: &Batch) -> Markup {
    let width = |count: u64| format!("{:.1}%", 100.0 * count as f64 / batch.total.max(1) as f64);
    html! {
        div.progress {
            svg aria-hidden="true" {
                rect.cancelled height="100%" width=(width(batch.done + batch.parked + batch.cancelled)) {}
                rect.parked height="100%" width=(width(batch.done + batch.parked)) {}
                rect.done height="100%" width=(width(batch.done)) {}
            }
            span { b { (number(batch.done)) } " of " (number(batch.total)) " done" }
        }
    }
}
