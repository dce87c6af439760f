//! One queue, with its task types and their limits.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::queues;
use crate::admin::console::{Order, QueueCensus, Ranking, limits_in_force};
use crate::http::console::html::controls::{
    HOW_LIMITS_CHANGE, duration_field, lifted_badges, limit_badges, pause_or_resume,
    throttle_fields,
};
use crate::http::console::html::format::{Text, moment, or_none, wait};
use crate::http::console::html::forms::Dialog;
use crate::http::console::html::parts::{
    Paging, Tone, badge, card, count_link, counted, heading, link, tiles,
};
use crate::http::console::html::table::Column::{Actions, Name, Number, Wide};
use crate::http::console::html::table::table;
use crate::http::console::html::{Page, chart, tenants};
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::model::rulings::Kind;
use crate::model::{LimitSettings, TaskState, Timestamp};

pub const ROUTE: Route = ("queue", &["queue", "page"]);

const TENANTS: usize = 10;

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let name = visit.required("queue")?;
    let limits = visit
        .read(visit.engine().limit_settings(Some(&name)))
        .await?;
    let Some(census) = visit.census().await? else {
        return Ok(Page::counting(&name));
    };
    let now = visit.now().await?;
    let unused = QueueCensus::default();
    let queue = census.queues.get(&name).unwrap_or(&unused);
    let ranking = Ranking {
        queue: Some(&name),
        ..Ranking::top(Order::Activity, TENANTS)
    };
    let (busiest, _) = ranking.of(&census);
    let busiest = tenants::list(
        &visit,
        &census,
        &busiest,
        "No tenant has had work here lately.",
    )
    .await?;

    let (own, limit) = (Link::queue(&name), limits_in_force(&limits, &name, None));
    let note = html! { (limit_badges(&limit)) (restraints(queue, Kind::Queue, "")) "Queue · " (counted(census.at, now)) };
    let actions = html! {
        (queues::pause_or_resume(&visit, &name, &limit))
        (throttle(&visit, own.clone().renamed("set-limit"), &format!("the queue {name}")))
    };
    let body = html! {
        (heading(&name, note, actions))
        (tiles(&queue.tally, census.at, &own.clone().renamed("tasks")))
        @if !queue.minutes.is_empty() {
            (card("Executions by tenant", html! {}, html! { div.charts { (chart::figure(&visit, &census, &name, &queue.minutes)) } }))
        }
        (card("Task types", html! {}, types(&visit, (&name, queue), &limits, census.at)?))
        (card("Busiest tenants", link(own.renamed("tenants"), "All its tenants"), html! { (busiest) (tenants::legend()) }))
        @if !limits.is_empty() { (card("Limits", html! {}, stored(&visit, &limits, now))) }
    };
    Ok(Page::new(name, body))
}

fn throttle(visit: &Visit, action: Link, subject: &str) -> Markup {
    visit.dialog(Dialog {
        action,
        label: "Throttle",
        title: &format!("Limits on {subject}"),
        note: HOW_LIMITS_CHANGE,
        fields: html! { (throttle_fields()) (duration_field()) },
        verb: "Save",
    })
}

fn restraints(queue: &QueueCensus, kind: Kind, name: &str) -> Markup {
    html! {
        @for restraint in &queue.restraints {
            @if restraint.subject.kind == kind && restraint.subject.name == name {
                (badge(Tone::Warning, &format!("{}: {}", restraint.governor, restraint.reason)))
            }
        }
    }
}

fn types(
    visit: &Visit,
    (queue_name, queue): (&str, &QueueCensus),
    limits: &[LimitSettings],
    at: Timestamp,
) -> Result<Markup, Problem> {
    let paging = Paging::of(visit)?;
    let limited = limits.iter().filter_map(|limit| limit.task_type.as_ref());
    let names: BTreeSet<_> = queue.types.keys().chain(limited).collect();
    let columns = [
        Name("Type"),
        Number("Ready"),
        Number("Running"),
        Number("Awaiting retry"),
        Number("Parked"),
        Number("Oldest wait"),
        Actions,
    ];
    let rows = paging.cut(&names).map(|&name| {
        let tally = queue.types.get(name).copied().unwrap_or_default();
        let limit = limits_in_force(limits, queue_name, Some(name));
        let of_type = |page| Link::queue(queue_name).renamed(page).with("type", name);
        let tasks = |count, state: TaskState| count_link(count, of_type("tasks").with("state", state));
        let subject = format!("the type {name}");
        let cells = [
            html! { (link(of_type("tasks"), name)) " " (limit_badges(&limit)) (restraints(queue, Kind::Type, name)) },
            tasks(tally.ready, TaskState::Ready),
            tasks(tally.running, TaskState::Leased),
            tasks(tally.retry_wait, TaskState::RetryWait),
            tasks(tally.parked, TaskState::Parked),
            html! { (wait(tally.waiting_since, at)) },
            html! {
                (pause_or_resume(visit, &of_type("set-limit"), &subject, limit.paused == Some(true)))
                (throttle(visit, of_type("set-limit"), &subject))
            },
        ];
        (name, cells)
    });
    Ok(html! {
        (table(columns, rows, "It has no live task."))
        (paging.pager(&visit.here, names.len()))
    })
}

fn stored(visit: &Visit, limits: &[LimitSettings], now: Timestamp) -> Markup {
    let rows = limits.iter().map(|limit| {
        let LimitSettings {
            queue, task_type, ..
        } = limit;
        let clear = Link::to("clear-limit")
            .with_any("queue", queue.as_ref())
            .with_any("type", task_type.as_ref());
        let cells = [
            html! { (Text(task_type.as_deref().unwrap_or("all together"))) },
            html! { (Text(queue.as_deref().unwrap_or("every queue"))) },
            html! { (limit_badges(limit)) (lifted_badges(limit.paused, &limit.unlimited)) },
            or_none(limit.expires_at.map(|end| moment(end, now))),
            visit.confirm(
                clear,
                "Clear",
                "Clear these limits?",
                "A paused queue stays paused.",
            ),
        ];
        ((queue, task_type), cells)
    });
    table(
        [
            Name("Type"),
            Name("On"),
            Wide("Limits"),
            Name("Ends"),
            Actions,
        ],
        rows,
        "",
    )
}
