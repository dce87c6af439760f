//! Stores schedules: one, or those of a manifest.

use std::collections::{BTreeMap, HashSet};
use std::slice;

use crate::Result;
use crate::model::{
    Change, CheckedSchedule, EventKind, Invalid, Limits, Missed, NewSchedule, Schedule,
};
use crate::store::Tx;

/// Schedules in one statement. With the largest tasks, that is about 100 MiB.
const PAGE: u32 = 100;

/// Writes no event if the schedule is stored as it is given, since an application may set it at each start.
pub(crate) async fn store_schedule(tx: &mut Tx<'_>, schedule: &CheckedSchedule) -> Result<()> {
    let stored = tx.schedule(&schedule.name).await?;
    store_schedules(tx, slice::from_ref(schedule)).await?;
    let news = describe_checked(schedule);
    if stored.is_none_or(|stored| describe_stored(&stored) != news) {
        log_schedule(tx, &schedule.name, &news).await?;
    }
    Ok(())
}

pub(crate) async fn log_schedule(tx: &mut Tx<'_>, name: &str, news: &str) -> Result<()> {
    let reason = schedule_news(name, news);
    let logged = tx.log_event(EventKind::ScheduleChanged, None, &reason);
    Ok(logged.await?)
}

fn schedule_news(name: &str, news: &str) -> String {
    format!("schedule {name}: {news}")
}

/// A schedule that is new, or whose times change, starts from now. Any other keeps its next tick.
async fn store_schedules(tx: &mut Tx<'_>, schedules: &[CheckedSchedule]) -> Result<()> {
    for page in schedules.chunks(PAGE as usize) {
        let names: Vec<_> = page.iter().map(|schedule| schedule.name.as_str()).collect();
        let now = tx.lock_schedules(&names).await?;
        let next_ats = page.iter().map(|schedule| schedule.timetable.after(now));
        let next_ats = next_ats.collect::<Result<Vec<_>, _>>()?;
        tx.store_schedules(page, &next_ats).await?;
    }
    Ok(())
}

pub(super) fn check_all(
    schedules: &[NewSchedule],
    limits: &Limits,
) -> Result<Vec<CheckedSchedule>, Invalid> {
    let mut named = HashSet::new();
    let mut checked = Vec::new();
    for schedule in schedules {
        if !named.insert(&schedule.name) {
            return Err(Invalid::expected("schedule", "named once", &schedule.name));
        }
        let blame = |invalid| Invalid::new("schedule", format!("{}: {invalid}", schedule.name));
        checked.push(schedule.checked(limits).map_err(blame)?);
    }
    Ok(checked)
}

/// Writes only the schedules that differ. A pause is no part of a manifest, and stays.
pub(super) async fn apply(
    tx: &mut Tx<'_>,
    schedules: Vec<CheckedSchedule>,
    prune: bool,
) -> Result<Vec<Change>> {
    if schedules.is_empty() && !prune {
        return Ok(Vec::new());
    }
    let mut unnamed = descriptions(tx).await?;
    let (mut writes, mut changes) = (Vec::new(), Vec::new());
    let mut note = |name: &str, from, to| {
        changes.push(Change {
            kind: "schedule",
            queue: None,
            name: name.into(),
            from,
            to,
        });
    };
    for schedule in schedules {
        let to = Some(describe_checked(&schedule));
        let from = unnamed.remove(&schedule.name);
        if from != to {
            note(&schedule.name, from, to);
            writes.push(schedule);
        }
    }
    store_schedules(tx, &writes).await?;
    if prune {
        let names: Vec<_> = unnamed.keys().map(String::as_str).collect();
        tx.delete_schedules(&names).await?;
        for (name, from) in unnamed {
            note(&name, Some(from), None);
        }
    }
    let events = changes.iter().map(|change| {
        let news = change.to.as_deref().unwrap_or("deleted");
        (None, schedule_news(&change.name, news))
    });
    tx.log_events(EventKind::ScheduleChanged, &Vec::from_iter(events))
        .await?;
    Ok(changes)
}

/// Every stored schedule, by name.
async fn descriptions(tx: &mut Tx<'_>) -> Result<BTreeMap<String, String>> {
    let mut described = BTreeMap::new();
    let mut after = String::new();
    loop {
        let page = tx.schedules(&after, PAGE).await?;
        let Some(last) = page.last() else {
            return Ok(described);
        };
        after.clone_from(&last.name);
        for each in page {
            let description = describe_stored(&each);
            described.insert(each.name, description);
        }
    }
}

fn describe_checked(schedule: &CheckedSchedule) -> String {
    let (times, task) = (&schedule.timetable, schedule.task.as_json());
    describe(&times.cron, &times.time_zone, schedule.missed, task)
}

fn describe_stored(schedule: &Schedule) -> String {
    let task = schedule.task.as_json();
    describe(&schedule.cron, &schedule.time_zone, schedule.missed, task)
}

fn describe(cron: &str, time_zone: &str, missed: Missed, task: &str) -> String {
    format!("cron=\"{cron}\" time_zone={time_zone} missed={missed} task={task}")
}
