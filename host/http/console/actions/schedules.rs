//! Setting, pausing and deleting schedules.

use super::paused_or_resumed;
use crate::admin::{DeleteSchedule, PauseSchedule, SetSchedule};
use crate::http::console::html::Page;
use crate::http::console::link::Link;
use crate::http::console::visit::missing;
use crate::http::console::{Named, Visit, action};
use crate::http::problem::Problem;
use crate::model::Payload;

pub fn routes() -> Vec<Named> {
    vec![
        action(
            (
                "set-schedule",
                &["name", "cron", "time_zone", "missed", "task"],
            ),
            set,
        ),
        action(("pause-schedule", &["name", "paused"]), pause),
        action(("delete-schedule", &["name"]), delete),
    ]
}

async fn set(visit: Visit) -> Result<Page, Problem> {
    let task = visit.parse_with("task", |json| Payload::from_json(json))?;
    let request = SetSchedule {
        name: visit.required("name")?,
        cron: visit.required("cron")?,
        time_zone: visit.text("time_zone"),
        missed: visit.parse("missed")?,
        task: task.ok_or_else(|| missing("task"))?,
    };
    Ok(done("Set", &visit.send(&request).await?.name))
}

async fn pause(visit: Visit) -> Result<Page, Problem> {
    let request = PauseSchedule {
        name: visit.required("name")?,
        paused: visit.flag("paused")?.ok_or_else(|| missing("paused"))?,
    };
    let schedule = visit.send(&request).await?;
    Ok(done(paused_or_resumed(schedule.paused), &schedule.name))
}

async fn delete(visit: Visit) -> Result<Page, Problem> {
    let name = visit.required("name")?;
    Ok(done(
        "Deleted",
        &visit.send(&DeleteSchedule { name }).await?.name,
    ))
}

fn done(verb: &str, name: &str) -> Page {
    Page::done(
        &format!("{verb} the schedule {name}."),
        &Link::to("schedules"),
    )
}
