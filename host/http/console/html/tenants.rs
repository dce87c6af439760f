//! The table of tenants, and each one's share against its due.

use maud::{Markup, html};

use super::controls::key_badges;
use super::format::{Text, number, percent, span, wait};
use super::parts::{Tone, badge, count_link, link};
use super::table::Column::{Name, Number, Wide};
use super::table::table;
use crate::admin::console::{Census, RECENT_MINUTES, Standing, Tenant, controls_of};
use crate::http::console::Visit;
use crate::http::console::link::Link;
use crate::http::problem::Problem;
use crate::model::{KeySettings, TaskState};

pub async fn list(
    visit: &Visit,
    census: &Census,
    tenants: &[(&str, &Tenant)],
    if_empty: &str,
) -> Result<Markup, Problem> {
    let mut names = Vec::new();
    for (queue, tenant) in tenants {
        names.push((*queue, tenant.key.as_str()));
    }
    let settings = visit.read(controls_of(visit.engine(), names)).await?;

    let standings = tenants.iter().map(|(_, tenant)| tenant.standing);
    let scale = standings.fold(0.0, |most, it| it.share.max(it.due).max(most));
    let columns = [
        Name("Tenant"),
        Name("Queue"),
        Wide("Share, and what is due"),
        Number("Weight"),
        Number("Ready"),
        Number("Running"),
        Number("Failing"),
        Number("Last 5 min"),
        Number("Worker time"),
        Number("Oldest wait"),
    ];
    let rows = tenants
        .iter()
        .zip(&settings)
        .map(|(&(queue, tenant), settings)| {
            let Tenant { key, tally, .. } = tenant;
            let page = Link::tenant(queue, key);
            let tasks = |state: TaskState| page.clone().renamed("tasks").with("state", state);
            let failing = if tally.parked > tally.retry_wait {
                TaskState::Parked
            } else {
                TaskState::RetryWait
            };
            let cells = [
                html! { (link(page.clone(), key)) " " (holds(tenant, settings)) },
                html! { (Text(queue)) },
                share(&tenant.standing, scale),
                html! { (settings.weight.unwrap_or(tenant.weight)) },
                count_link(tally.ready, tasks(TaskState::Ready)),
                count_link(tally.running, tasks(TaskState::Leased)),
                count_link(tally.failing(), tasks(failing)),
                html! { (number(tenant.executions)) },
                html! { (span(tenant.run_s)) },
                html! { (wait(tally.waiting_since, census.at)) },
            ];
            ((queue, key), cells)
        });
    Ok(table(columns, rows, if_empty))
}

/// Everything that holds a tenant back.
pub fn holds(tenant: &Tenant, settings: &KeySettings) -> Markup {
    html! {
        (key_badges(settings))
        @if let Some((governor, _)) = &tenant.restraint { (badge(Tone::Warning, governor)) }
        @if tenant.stall.is_some() && settings.paused != Some(true) { (badge(Tone::Bad, "stalled")) }
    }
}

/// A bar for the share, and a mark at what is due. `scale` is the share that fills the bar.
pub fn share(standing: &Standing, scale: f64) -> Markup {
    let x = |part: f64| format!("{:.1}%", 98.0 * part / scale.max(f64::MIN_POSITIVE));
    let (class, word) = match standing {
        _ if standing.is_behind() => ("share behind", "behind"),
        _ if standing.is_ahead() => ("share ahead", "ahead"),
        _ => ("share", ""),
    };
    html! {
        div class=(class) {
            svg aria-hidden="true" {
                rect.got y="3" height="8" rx="2" width=(x(standing.share)) {}
                rect.due x=(x(standing.due)) width="2" height="14" {}
            }
            span { b { (percent(standing.share)) } " due " (percent(standing.due)) " " i { (word) } }
        }
    }
}

pub fn legend() -> Markup {
    html! {
        p.note.foot {
            "The bar is a tenant's share of its queue in the last " (RECENT_MINUTES) " minutes. "
            "The mark is what its weight was due, as far as it had work and no limit held it."
        }
    }
}
