//! One task: why it waits, what it carries, and each attempt with its whole error.

use maud::{Markup, html};

use crate::admin::{ExplainTask, Explanation, ShowTask};
use crate::http::console::html::Page;
use crate::http::console::html::format::{Text, block, json, moment, span, utc};
use crate::http::console::html::parts::{
    Tone, badge, card, facts, heading, link, state_badge, task_link,
};
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::lifecycle::Action;
use crate::model::{AttemptOutcome, AttemptRecord, Hold, Task, TaskState, Timestamp};

pub const ROUTE: Route = ("task", &["id", "why"]);

const SHOWN_ATTEMPTS: usize = 50;

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let id = visit.id()?;
    let task = visit.send(&ShowTask { id }).await?;
    let attempts = visit.read(visit.engine().attempts(id)).await?;
    let now = visit.now().await?;
    let why = why(&visit, &task).await?;

    let title = format!("Task #{id}");
    let note =
        html! { (state_badge(task.state, task.available_at <= now)) (Text(&task.task_type)) };
    let documents = [
        ("Payload", Some(&task.payload)),
        ("Result", task.result.as_ref()),
        ("Progress", task.progress.as_ref()),
        ("Metadata", task.metadata.as_ref()),
    ];
    let is_logged = |error: &&String| attempts.iter().any(|it| it.error.as_ref() == Some(error));
    let body = html! {
        (heading(&title, note, actions(&visit, &task)))
        (why)
        div.columns {
            (card("Details", html! {}, details(&task, now)))
            div {
                @for (name, document) in documents {
                    @if let Some(document) = document { (card(name, html! {}, json(document.as_json()))) }
                }
            }
        }
        @if let Some(error) = task.last_error.as_ref().filter(|error| !is_logged(error)) {
            (card("Last error", html! {}, block(error)))
        }
        (history(&attempts, now))
    };
    Ok(Page::new(title, body))
}

fn actions(visit: &Visit, task: &Task) -> Markup {
    let to = |name| Link::task(task.id).renamed(name);
    html! {
        @if Action::Redrive.states().contains(&task.state) { (visit.button(to("redrive"), "Redrive")) }
        @if Action::Cancel.states().contains(&task.state) {
            (visit.confirm(
                to("cancel"),
                "Cancel task",
                &format!("Cancel task #{}?", task.id),
                "This cannot be undone. If it is running, its worker hears at the next heartbeat.",
            ))
        }
    }
}

/// A ready task's answer counts all that stand before it, so a large deployment gives it on request.
async fn why(visit: &Visit, task: &Task) -> Result<Markup, Problem> {
    let is_affordable = match task.state {
        TaskState::Ready => visit.flag("why")? == Some(true) || visit.deployment_is_small().await?,
        TaskState::RetryWait | TaskState::Parked => true,
        _ => return Ok(html! {}),
    };
    let answer = match is_affordable {
        true => explanation(&visit.send(&ExplainTask { id: task.id }).await?),
        false => html! {
            p { b { "It is waiting." } " To say why, every task that stands before it must be counted." }
            a href=(visit.here.clone().with("why", true)) { "Find out why" }
        },
    };
    Ok(html! { ul.alerts { li.plain { (answer) } } })
}

fn explanation(explanation: &Explanation) -> Markup {
    html! {
        div {
            b { (explanation.headline()) }
            ul {
                @for hold in &explanation.holds {
                    li {
                        (Text(&hold.to_string()))
                        @if let Hold::Order { task } | Hold::Twin { task } = hold { ": " (task_link(*task)) }
                    }
                }
            }
        }
    }
}

fn details(task: &Task, now: Timestamp) -> Markup {
    let text = |text: &str| html! { (Text(text)) };
    let time = |time| html! { (moment(time, now)) " " span.faint { (utc(time)) } };
    let tenant = Link::tenant(&task.queue, task.class());
    let flow = |flow: &str| link(tenant.clone().renamed("tasks").with("flow", flow), flow);
    let attempts =
        html! { (task.attempts) @if let Some(most) = task.max_attempts { " of " (most) } };
    facts([
        ("Tenant", Some(link(tenant.clone(), task.class()))),
        ("Queue", Some(link(Link::queue(&task.queue), &task.queue))),
        ("Flow", task.flow.as_deref().map(flow)),
        ("Ordered", task.ordered.then(|| text("yes"))),
        (
            "Batch",
            task.batch
                .map(|id| link(Link::batch(id), &format!("#{id}"))),
        ),
        ("Parent", task.parent.map(task_link)),
        ("Priority", Some(html! { (task.priority) })),
        ("Weight", Some(html! { (task.fairness_weight) })),
        ("Attempts", Some(attempts)),
        (
            "Timeout",
            task.timeout.map(|it| text(&span(it.as_secs_f64()))),
        ),
        (
            "Requires",
            (!task.requires.is_empty()).then(|| text(&task.requires.join(", "))),
        ),
        ("Unique key", task.unique_key.as_deref().map(text)),
        ("Enqueued", Some(time(task.enqueued_at))),
        ("Available", Some(time(task.available_at))),
        ("Deadline", task.deadline.map(time)),
        ("Next retry", task.retry_at.map(time)),
        ("Lease ends", task.lease_expires_at.map(time)),
    ])
}

fn history(attempts: &[AttemptRecord], now: Timestamp) -> Markup {
    let aside = html! {
        @if attempts.len() > SHOWN_ATTEMPTS { "The latest " (SHOWN_ATTEMPTS) " of " (attempts.len()) }
    };
    let list = html! {
        @if attempts.is_empty() { p.note.foot { "It has not run yet." } }
        @for attempt in attempts.iter().rev().take(SHOWN_ATTEMPTS) {
            div.attempt data-key=(attempt.number) {
                p {
                    b { (attempt.number) } " " (badge(tone(attempt.outcome), &attempt.outcome.to_string()))
                    @if let Some(kind) = &attempt.error_kind { code { (Text(kind)) } " " }
                    @if let Some(start) = attempt.started_at {
                        span.note {
                            "started " (moment(start, now)) ", ran for "
                            (span((attempt.ended_at.unwrap_or(now) - start).as_seconds_f64()))
                        }
                    }
                }
                @if let Some(error) = &attempt.error { (block(error)) }
            }
        }
    };
    card("Attempts", aside, list)
}

fn tone(outcome: AttemptOutcome) -> Tone {
    match outcome {
        AttemptOutcome::Running => Tone::Active,
        AttemptOutcome::Completed => Tone::Good,
        AttemptOutcome::Failed | AttemptOutcome::Expired => Tone::Bad,
        _ => Tone::Plain,
    }
}
