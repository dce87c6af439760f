//! The policies and governors in force, and every change of them.

use maud::{Markup, html};

use crate::admin::ListPolicies;
use crate::http::console::html::Page;
use crate::http::console::html::format::{Text, both_ends, moment, number, or_none};
use crate::http::console::html::forms::{Dialog, input, select, text_area};
use crate::http::console::html::parts::{Paging, Tone, badge, card, heading, link};
use crate::http::console::html::table::Column::{Actions, Name, Number, Wide};
use crate::http::console::html::table::table;
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::model::text::short_digest;
use crate::model::{Binding, BindingAction, Timestamp};
use crate::policy::Builtin;

pub const ROUTE: Route = ("policies", &["page"]);

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let paging = Paging::of(&visit)?;
    let in_force = visit.send(&ListPolicies {}).await?.policies;
    let changes = visit.read(visit.engine().policy_history(None)).await?;
    let now = visit.now().await?;
    let note =
        html! { "Whose task starts next, when a failed one runs again, and how much may start" };
    let body = html! {
        (heading("Policies", note, bind(&visit)))
        (card("In force", html! {}, current(&visit, &in_force)))
        (card("History", html! { "Newest first" }, html! {
            (history(paging.cut(changes.iter().rev()), now))
            (paging.pager(&visit.here, changes.len()))
        }))
    };
    Ok(Page::new("Policies", body))
}

fn current(visit: &Visit, policies: &[Binding]) -> Markup {
    let columns = [
        Name("Policy"),
        Name("Decides"),
        Name("On"),
        Wide("Config"),
        Number("Hosts"),
        Number("Faults"),
        Actions,
    ];
    let rows = policies.iter().map(|policy| {
        let cells = [
            html! {
                (name(policy)) " "
                @if policy.action == BindingAction::Quarantined { (badge(Tone::Bad, "quarantined")) }
                @if policy.action == BindingAction::Default { (badge(Tone::Plain, "default")) }
            },
            html! { (policy.slot.as_str()) },
            scope(policy),
            html! {
                (config(policy))
                @if let Some(fault) = &policy.last_fault { p.refusal { (Text(fault)) } }
            },
            html! { span title=(Text(&policy.hosts.join(", "))) { (policy.hosts.len()) } },
            html! { (number(policy.faults)) },
            take_back(visit, policy),
        ];
        ((&policy.queue, policy.slot, &policy.governor), cells)
    });
    table(columns, rows, "")
}

fn take_back(visit: &Visit, policy: &Binding) -> Markup {
    let to = |action| {
        Link::to(action)
            .with("slot", policy.slot)
            .with("revision", policy.revision)
            .with_any("queue", policy.queue.as_ref())
            .with_any("governor", policy.governor.as_ref())
    };
    let name = policy.name.as_deref().unwrap_or_default();
    html! {
        @if policy.revision > 0 {
            (visit.confirm(to("roll-back"), "Roll back", &format!("Roll {name} back?"), "What decided before the last change decides again, on every host."))
        }
        @if !matches!(policy.action, BindingAction::Default | BindingAction::Unbound) {
            (visit.confirm(to("unbind"), "Unbind", &format!("Unbind {name}?"), "The default decides in its place, on every host."))
        }
    }
}

fn history<'a>(changes: impl Iterator<Item = &'a Binding>, now: Timestamp) -> Markup {
    let columns = [
        Name("Policy"),
        Name("Change"),
        Name("Decides"),
        Name("On"),
        Wide("Config"),
        Number("Faults"),
        Number("When"),
    ];
    let rows = changes.map(|change| {
        let tone = match change.action {
            BindingAction::Quarantined => Tone::Bad,
            BindingAction::Bound => Tone::Active,
            _ => Tone::Plain,
        };
        let cells = [
            name(change),
            badge(tone, &change.action.as_str().replace('_', " ")),
            html! { (change.slot.as_str()) },
            scope(change),
            config(change),
            html! { (number(change.faults)) },
            or_none(change.at.map(|at| moment(at, now))),
        ];
        (change.revision, cells)
    });
    table(columns, rows, "No policy has been changed.")
}

fn name(policy: &Binding) -> Markup {
    let name = policy.name.as_deref().or(policy.governor.as_deref());
    html! { b title=[policy.digest.as_deref().map(short_digest)] { (Text(name.unwrap_or("the default"))) } }
}

fn scope(policy: &Binding) -> Markup {
    html! { @if let Some(queue) = &policy.queue { (link(Link::queue(queue), queue)) } @else { "every queue" } }
}

fn config(policy: &Binding) -> Markup {
    html! { code { (both_ends(policy.config.as_json())) } }
}

fn bind(visit: &Visit) -> Markup {
    let names = Builtin::ALL
        .iter()
        .map(|builtin| (builtin.name(), builtin.name()));
    visit.dialog(Dialog {
        action: Link::to("bind"),
        label: "Bind a policy",
        title: "Bind a policy",
        note: "It is checked first, and then decides on every host. Bind a component of your own with turnwise policy use.",
        fields: html! {
            (select(("Policy", "policy"), Some(Builtin::FairShare.name()), names))
            (input("Queue", "queue", "blank is every queue"))
            (text_area("Config", "config", "{}"))
        },
        verb: "Bind",
    })
}
