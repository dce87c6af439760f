//! Says each alert in words, with where to go about it.

use maud::{Markup, html};

use crate::admin::console::Alert;
use crate::http::console::html::format::{Text, number, several, wait};
use crate::http::console::html::parts::Tone;
use crate::http::console::link::Link;
use crate::model::rulings::{Kind, Subject};
use crate::model::text::shorten;
use crate::model::{Binding, TaskState, Timestamp};

const SHOWN: usize = 12;

struct Wording {
    headline: String,
    detail: String,
    /// Where to look or act, with the link's label.
    next: Option<(&'static str, Link)>,
}

pub fn list(alerts: &[Alert], at: Timestamp) -> Markup {
    html! {
        ul.alerts aria-label="Alerts" {
            @for alert in alerts.iter().take(SHOWN) {
                @let Wording { headline, detail, next } = wording(alert, at);
                li class=([Tone::Bad, Tone::Warning, Tone::Plain][alert.gravity()].class()) {
                    p { b { (Text(&headline)) } " " (Text(&detail)) }
                    @if let Some((label, to)) = next { a href=(to) { (label) } }
                }
            }
            @if alerts.len() > SHOWN { li.plain { p { "And " (alerts.len() - SHOWN) " more." } } }
            @if alerts.is_empty() {
                li.good { p { b { "Nothing is wrong." } " No tenant is stalled, no policy faults, and no retry storm or flood is under way." } }
            }
        }
    }
}

fn wording(alert: &Alert, at: Timestamp) -> Wording {
    let policies = Link::to("policies");
    let (headline, detail, next) = match *alert {
        Alert::Quarantined(policy) => (
            format!("{} is quarantined.", name(policy)),
            format!("Its stand-in decides. The last fault: {}", last_fault(policy)),
            Some(("Roll it back", policies)),
        ),
        Alert::Faulting(policy) => (
            format!("{} has had {}.", name(policy), several(policy.faults, "fault")),
            format!("The last: {}", last_fault(policy)),
            Some(("See policies", policies)),
        ),
        Alert::Stalled { queue, stall, more } => (
            format!("{} is stalled.", subject(queue, &stall.subject, more)),
            format!("It has had no start for {}: {}.", wait(Some(stall.since), at), stall.cause),
            Some(("Look into it", page_of(queue, &stall.subject))),
        ),
        Alert::Stopped {
            queue,
            restraint,
            more,
        } => (
            format!("{} is held by {}:", subject(queue, &restraint.subject, more), restraint.governor),
            format!("{}.", restraint.reason),
            Some(("Look into it", page_of(queue, &restraint.subject))),
        ),
        Alert::RetryStorm {
            queue,
            retries,
            worst,
        } => {
            let tasks = Link::tenant(queue, &worst.key).renamed("tasks");
            let own = number(worst.tally.retry_wait);
            (
                format!("A retry storm on {queue}."),
                format!("{} tasks wait for a retry, {own} of them from {}.", number(retries), worst.key),
                Some(("See the errors", tasks.with("state", TaskState::RetryWait))),
            )
        }
        Alert::Flood {
            queue,
            tenant,
            others,
        } => (
            format!("{} floods {queue}.", tenant.key),
            format!(
                "Under this policy its {} tasks go ahead of the newer ones of {}. With fair-share they would take turns.",
                number(tenant.tally.ready),
                several(others as u64, "other tenant")
            ),
            Some(("Bind fair-share", policies)),
        ),
        Alert::Unattended { queue, ready } => (
            format!("Nothing runs on {queue}."),
            format!("It has {} ready. No worker takes them, or limits hold them all.", several(ready, "task")),
            Some(("See the queue", Link::queue(queue))),
        ),
        Alert::NoServices => (
            "No host runs the background services.".into(),
            "No lease expires, no retry starts and no schedule ticks. Run turnwise serve, or call Engine::start.".into(),
            None,
        ),
        Alert::Paused(queue) => (
            format!("{queue} is paused."),
            "None of its tasks starts.".into(),
            Some(("See the queue", Link::queue(queue))),
        ),
    };
    Wording {
        headline,
        detail,
        next,
    }
}

fn name(policy: &Binding) -> String {
    let name = policy.name.as_deref().unwrap_or_default();
    match &policy.queue {
        Some(queue) => format!("The policy {name} on {queue}"),
        None => format!("The policy {name}"),
    }
}

fn last_fault(policy: &Binding) -> String {
    shorten(policy.last_fault.as_deref().unwrap_or_default(), 200)
}

fn subject(queue: &str, Subject { kind, name }: &Subject, more: usize) -> String {
    let subject = match kind {
        Kind::Key => format!("{name} on {queue}"),
        Kind::Type => format!("The type {name} on {queue}"),
        Kind::Queue => format!("The queue {queue}"),
        Kind::Unruled => format!("Each new tenant on {queue}"),
    };
    match more {
        0 => subject,
        _ => format!("{subject}, like {} more,", number(more as u64)),
    }
}

fn page_of(queue: &str, subject: &Subject) -> Link {
    match subject.kind {
        Kind::Key => Link::tenant(queue, &subject.name),
        _ => Link::queue(queue),
    }
}
