//! What is wrong, and then who gets what.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::{alerts, tasks};
use crate::admin::console::{self, Census, Order, Ranking, Tenant, search};
use crate::admin::{ListPolicies, ListTasks};
use crate::http::console::html::format::{number, percent, wait};
use crate::http::console::html::parts::{card, counted, heading, link, tiles};
use crate::http::console::html::{Page, chart, tenants};
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::model::{Binding, TaskState};

pub const ROUTE: Route = ("overview", &[]);

const CHARTS: usize = 4;
const TENANTS: usize = 8;
const PARKED_TASKS: usize = 5;

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let Some(census) = visit.census().await? else {
        return Ok(Page::counting("Overview"));
    };
    let (engine, now) = (visit.engine(), visit.now().await?);
    let policies = visit.send(&ListPolicies {}).await?;
    let limits = visit.read(engine.limit_settings(None)).await?;
    let filters = ListTasks {
        state: Some(TaskState::Parked),
        ..ListTasks::default()
    };
    let parked = search::tasks(engine, &filters, None, PARKED_TASKS);
    let parked = visit.read(parked).await?.items;
    let (busiest, _) = Ranking::top(Order::Activity, TENANTS).of(&census);
    let busiest =
        tenants::list(&visit, &census, &busiest, "No tenant has had work lately.").await?;

    let alerts = console::alerts(&census, &policies, &limits);
    let all_parked = Link::to("tasks").with("state", TaskState::Parked);
    let note = html! { (counted(census.at, now)) (deciders(&policies.policies)) };
    let body = html! {
        (heading("Overview", note, html! {}))
        @if census.queues.is_empty() {
            @if !alerts.is_empty() { (alerts::list(&alerts, census.at)) }
            (first_steps())
        } @else {
            (alerts::list(&alerts, census.at))
            (tiles(&census.tally(), census.at, &Link::to("tasks")))
            (card("Executions by tenant", html! {}, charts(&visit, &census)))
            (card("Busiest tenants", link(Link::to("tenants"), "All tenants"), html! {
                (busiest) (extremes(&census)) (tenants::legend())
            }))
            @if !parked.is_empty() {
                (card("Parked tasks", link(all_parked, "All parked tasks"), tasks::list(&parked, now, "")))
            }
        }
    };
    Ok(Page::new("Overview", body))
}

/// The deployment's own policies.
fn deciders(policies: &[Binding]) -> Markup {
    let names = policies.iter().filter(|policy| policy.queue.is_none());
    html! {
        @for name in names.filter_map(|policy| policy.name.as_deref()) { " · " (link(Link::to("policies"), name)) }
    }
}

fn charts(visit: &Visit, census: &Census) -> Markup {
    let mut queues: Vec<_> = census.queues.iter().collect();
    queues.retain(|(_, queue)| !queue.minutes.is_empty());
    queues.sort_by_cached_key(|(_, queue)| {
        Reverse(queue.minutes.iter().map(|it| it.executions).sum::<u64>())
    });
    queues.truncate(CHARTS);
    // By name, so that two with about the same load do not keep changing places.
    queues.sort_by_key(|(name, _)| *name);
    html! {
        div.charts {
            @for (name, queue) in &queues { (chart::figure(visit, census, name, &queue.minutes)) }
            @if queues.is_empty() { p.note { "No execution has ended in the last hour." } }
        }
    }
}

/// The tenants that stand out in some way, however small they are.
fn extremes(census: &Census) -> Markup {
    let first = |label: &str, order: Order, figure: &dyn Fn(&Tenant) -> Option<String>| {
        let top = Ranking::top(order, 1).of(census).0.pop();
        html! {
            @if let Some((queue, tenant)) = top {
                @if let Some(figure) = figure(tenant) {
                    li {
                        a.note href=(Link::to("tenants").with("sort", order.as_str())) { (label) }
                        span { (link(Link::tenant(queue, &tenant.key), &tenant.key)) " " b { (figure) } }
                    }
                }
            }
        }
    };
    let some = |count| (count > 0).then(|| number(count));
    html! {
        ul.extremes {
            (first("Longest wait", Order::Wait, &|it| it.tally.waiting_since.map(|since| wait(Some(since), census.at))))
            (first("Most running", Order::Running, &|it| some(it.tally.running)))
            (first("Most failing", Order::Failures, &|it| some(it.tally.failing())))
            (first("Furthest behind", Order::Shortfall, &|Tenant { standing, .. }| {
                standing.is_behind().then(|| format!("{}, due {}", percent(standing.share), percent(standing.due)))
            }))
        }
    }
}

fn first_steps() -> Markup {
    html! {
        section.empty {
            h2 { "No task is waiting, and none has run in the last hour" }
            ol.steps {
                li { "Have tenants take turns." pre { "turnwise policy use fair-share" } }
                li { "Enqueue a task for one." pre { r#"echo '{"type": "hello", "fairness_key": "acme"}' | turnwise enqueue"# } }
                li { "Start a worker." pre { "turnwise work -- cat" } }
            }
            p { "Programs do the same over HTTP, as the " a href="../openapi.json" { "OpenAPI document" } " describes." }
        }
    }
}
