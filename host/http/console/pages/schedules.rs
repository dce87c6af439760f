//! Schedules, by name.

use maud::{Markup, html};

use crate::admin::ListSchedules;
use crate::http::console::html::Page;
use crate::http::console::html::format::{Text, both_ends, moment, or_none};
use crate::http::console::html::forms::{Dialog, input, select, text_area};
use crate::http::console::html::parts::{PAGE_SIZE, Tone, badge, heading};
use crate::http::console::html::table::Column::{Actions, Name, Number, Wide};
use crate::http::console::html::table::table;
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::model::{Schedule, Timestamp};

pub const ROUTE: Route = ("schedules", &["after"]);

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let request = ListSchedules {
        after: visit.text("after"),
        limit: Some(PAGE_SIZE as u32),
    };
    let (page, now) = (visit.send(&request).await?, visit.now().await?);
    let columns = [
        Name("Schedule"),
        Wide("When"),
        Wide("Task"),
        Number("Next"),
        Number("Last"),
        Actions,
    ];
    let rows = (page.schedules.iter()).map(|schedule| (&schedule.name, row(&visit, schedule, now)));
    let body = html! {
        (heading("Schedules", html! { "By name" }, set_schedule(&visit)))
        section.card {
            (table(columns, rows, "No schedule. One enqueues a task at the times that a cron expression gives."))
            nav.pager aria-label="Pages" {
                @if request.after.is_some() { a.button href="schedules" { "First" } }
                @if let Some(after) = &page.after { a.button rel="next" href=(visit.here.clone().with("after", after)) { "Next" } }
            }
        }
    };
    Ok(Page::new("Schedules", body))
}

fn row(visit: &Visit, schedule: &Schedule, now: Timestamp) -> [Markup; 6] {
    let Schedule { name, paused, .. } = schedule;
    let to = |action| Link::to(action).with("name", name);
    let last = schedule.last_task_id.zip(schedule.last_at);
    [
        html! { b { (Text(name)) } " " @if *paused { (badge(Tone::Warning, "paused")) } },
        html! { code { (Text(&schedule.cron)) } " " span.faint { (Text(&schedule.time_zone)) } },
        html! {
            code { (both_ends(schedule.task.as_json())) }
            @if let Some(error) = &schedule.error { p.refusal { (Text(error)) } }
        },
        or_none(schedule.next_at.map(|next| moment(next, now))),
        or_none(last.map(|(id, at)| html! { a href=(Link::task(id)) { (moment(at, now)) } })),
        html! {
            (visit.button(to("pause-schedule").with("paused", !paused), if *paused { "Resume" } else { "Pause" }))
            (visit.confirm(to("delete-schedule"), "Delete", &format!("Delete the schedule {name}?"), "The tasks that it has enqueued stay."))
        },
    ]
}

fn set_schedule(visit: &Visit) -> Markup {
    let missed = [
        ("once", "run once"),
        ("skip", "skip them"),
        ("all", "run them all"),
    ];
    visit.dialog(Dialog {
        action: Link::to("set-schedule"),
        label: "Set a schedule",
        title: "Set a schedule",
        note: "It takes the place of any with the same name.",
        fields: html! {
            (input("Name", "name", "nightly-report"))
            (input("Cron expression", "cron", "0 3 * * *"))
            (input("Time zone", "time_zone", "UTC"))
            (select(("After missed ticks", "missed"), None, missed))
            (text_area("Task", "task", r#"{"type": "report", "fairness_key": "acme"}"#))
        },
        verb: "Save",
    })
}
