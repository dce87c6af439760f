//! One key on one queue: its share, what holds it, its flows and its settings.

use maud::{Markup, html};

use crate::admin::console::{QueueCensus, RECENT_MINUTES, Tenant, TenantDetail, stored_key};
use crate::http::console::html::controls::{
    HOW_LIMITS_CHANGE, duration_field, key_badges, lifted_badges, pause_or_resume, throttle_fields,
};
use crate::http::console::html::format::{Text, both_ends, moment, number, or_none, span, wait};
use crate::http::console::html::forms::{Dialog, input, select};
use crate::http::console::html::parts::{Tone, badge, card, counted, facts, heading, link, tiles};
use crate::http::console::html::table::Column::{Actions, Name, Number, Wide};
use crate::http::console::html::table::table;
use crate::http::console::html::{Page, chart, tenants};
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::model::{KeySettings, Timestamp};
use crate::store::console::Lane;

pub const ROUTE: Route = ("tenant", &["queue", "key"]);

const OTHER_QUEUES: usize = 10;

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (engine, queue) = (visit.engine(), visit.required("queue")?);
    let key = visit
        .read(stored_key(engine, &visit.required("key")?))
        .await?;
    let Some(census) = visit.census().await? else {
        return Ok(Page::counting(&key));
    };
    let now = visit.now().await?;
    let detail = visit
        .read(TenantDetail::read(engine, &queue, &key, census.at))
        .await?;
    let (no_queue, no_tenant) = (QueueCensus::default(), Tenant::default());
    let counted_queue = census.queues.get(&queue).unwrap_or(&no_queue);
    let tenant = counted_queue.tenant(&key).unwrap_or(&no_tenant);

    let tasks = Link::tenant(&queue, &key).renamed("tasks");
    let has_key =
        |(name, other): &(&String, &QueueCensus)| **name != queue && other.tenant(&key).is_some();
    let note = html! {
        (tenants::holds(tenant, &detail.in_force))
        "Tenant on " (link(Link::queue(&queue), &queue))
        @for (other, _) in census.queues.iter().filter(has_key).take(OTHER_QUEUES) {
            " · also on " (link(Link::tenant(other, &key), other))
        }
        " · " (counted(census.at, now))
    };
    let actions = html! {
        a.button href=(tasks) { "Tasks" }
        (controls(&visit, &queue, &key, &detail.in_force))
    };
    let minutes = chart::against_the_rest(detail.minutes, &counted_queue.minutes);
    let body = html! {
        (heading(&key, note, actions))
        (holds(tenant, &detail.in_force))
        (tiles(&tenant.tally, census.at, &tasks))
        div.columns {
            (card("Fairness", html! { "Last " (RECENT_MINUTES) " minutes" }, fairness(tenant, counted_queue, &detail.in_force)))
            @if !minutes.is_empty() {
                (card("Executions", html! {}, html! { div.charts { (chart::figure(&visit, &census, &queue, &minutes)) } }))
            }
        }
        (card("Flows", html! { "Those that have waited longest" }, flows(&detail.lanes, &tasks, now)))
        (card("Its own settings", html! {}, stored(&visit, &detail.stored, now)))
    };
    Ok(Page::new(key, body))
}

fn controls(visit: &Visit, queue: &str, key: &str, in_force: &KeySettings) -> Markup {
    let set = Link::to("set-key").with("key", key);
    let fields = html! {
        (throttle_fields())
        (input("Most running in a flow", "flow_max_running", "1, or none"))
        (input("Weight", "weight", "1 to 1000"))
        (duration_field())
        (select(("On", "queue"), None, [(queue, queue), ("*", "every queue")]))
    };
    let is_paused = in_force.paused == Some(true);
    html! {
        (pause_or_resume(visit, &set.clone().with("queue", queue), key, is_paused))
        (visit.dialog(Dialog {
            action: set,
            label: "Set limits",
            title: &format!("Limits and weight of {key}"),
            note: HOW_LIMITS_CHANGE,
            fields,
            verb: "Save",
        }))
    }
}

fn holds(tenant: &Tenant, in_force: &KeySettings) -> Markup {
    let cap = in_force
        .max_running
        .filter(|cap| tenant.tally.running >= u64::from(*cap));
    html! {
        ul.alerts {
            @if in_force.paused == Some(true) { li.warning { p { b { "It is paused." } " None of its tasks starts." } } }
            @if let Some(cap) = cap { li.plain { p { b { "It is at its cap" } " of " (cap) " running." } } }
            @if let Some((governor, reason)) = &tenant.restraint {
                li.warning { p { b { "The governor " (Text(governor)) " limits it:" } " " (Text(reason)) "." } }
            }
            @if let Some(cause) = tenant.stall { li.bad { p { b { "It is stalled:" } " " (cause.to_string()) "." } } }
        }
    }
}

fn fairness(tenant: &Tenant, queue: &QueueCensus, in_force: &KeySettings) -> Markup {
    let standing = &tenant.standing;
    let measure = if queue.shares_time {
        "Worker time"
    } else {
        "Executions"
    };
    let limits = key_badges(in_force);
    html! {
        div.lead { (tenants::share(standing, standing.share.max(standing.due))) }
        (facts([
            ("Weight", Some(html! { (in_force.weight.unwrap_or(tenant.weight.max(1))) })),
            ("Limits in force", Some(or_none((!limits.0.is_empty()).then_some(limits)))),
            ("Shared by", Some(html! { (measure) })),
            ("Executions", Some(html! { (number(tenant.executions)) " of " (number(queue.executions)) })),
            ("Worker time", Some(html! { (span(tenant.run_s)) })),
        ]))
        (tenants::legend())
    }
}

fn flows(lanes: &[Lane], tasks: &Link, now: Timestamp) -> Markup {
    let columns = [
        Name("Flow"),
        Name("Type"),
        Number("In line"),
        Number("Running"),
        Number("Oldest wait"),
    ];
    let rows = lanes.iter().enumerate().map(|(place, lane)| {
        let flow = Some(lane.flow.as_str()).filter(|flow| !flow.is_empty());
        let own = tasks.clone().with_any("flow", flow).with("type", &lane.task_type);
        let cells = [
            html! { (link(own, flow.unwrap_or("(no flow)"))) " " @if lane.at_cap { (badge(Tone::Warning, "at its cap")) } },
            html! { (Text(&lane.task_type)) },
            html! { (number(lane.tasks - lane.running)) @if lane.tasks == Lane::MOST_TASKS { "+" } },
            html! { (number(lane.running)) },
            html! { (wait(lane.waiting_since, now)) },
        ];
        (place, cells)
    });
    table(columns, rows, "It has no task in line.")
}

fn stored(visit: &Visit, stored: &[KeySettings], now: Timestamp) -> Markup {
    let rows = stored.iter().map(|settings| {
        let KeySettings { key, queue, .. } = settings;
        let clear = Link::to("clear-key").with("key", key).with_any("queue", queue.as_ref());
        let cells = [
            html! { (Text(queue.as_deref().unwrap_or("every queue"))) },
            html! {
                @if let Some(weight) = settings.weight { (badge(Tone::Plain, &format!("weight {weight}"))) }
                (key_badges(settings))
                (lifted_badges(settings.paused, &settings.unlimited))
                @if let Some(attributes) = &settings.attributes { code { (both_ends(attributes.as_json())) } }
            },
            or_none(settings.expires_at.map(|end| moment(end, now))),
            visit.confirm(clear, "Clear", &format!("Clear these settings of {key}?"), "The defaults apply again."),
        ];
        (queue, cells)
    });
    let columns = [Name("On"), Wide("Settings"), Name("Ends"), Actions];
    table(columns, rows, "It has none, so the defaults apply.")
}
