//! The dashboard: one page with no script and no link, so it works under any prefix.

mod chart;
mod table;

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::Server;
use super::problem::Problem;
use crate::admin::overview::{Counts, History};
use crate::model::text::shorten;
use crate::{Binding, BindingAction, ClassStatus, QueueStatus, Task};
use table::Column::{Number, Text};
use table::table;

const STYLE: &str = include_str!("style.css");
const REFRESH_SECONDS: u32 = 15;
const SHOWN_ROWS: usize = 25;
const SHOWN_CHARACTERS: usize = 300;

/// The content security policy: the page's own style, and nothing else.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    format!(
        "default-src 'none'; style-src 'sha256-{}'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        BASE64_STANDARD.encode(Sha256::digest(STYLE))
    )
});

/// The pages. Whoever reaches one has been admitted, and has a `Role` in the request's extensions.
pub(super) fn routes() -> Router<Arc<Server>> {
    Router::new().route("/", get(overview))
}

/// What a caller that is not admitted sees.
pub(super) fn refusal(problem: Problem) -> Response {
    problem.into_response()
}

async fn overview(State(server): State<Arc<Server>>) -> Result<impl IntoResponse, Problem> {
    let (overview, engine) = (&server.overview, &server.engine);
    let both = async { tokio::try_join!(overview.counts(engine), overview.history(engine)) };
    let (counts, history) = server.database.run(both).await?;
    let page = page(engine.schema(), &counts, &history);
    Ok(([(CONTENT_SECURITY_POLICY, POLICY.as_str())], Html(page)))
}

fn page(schema: &str, counts: &Counts, history: &History) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="refresh" content=(REFRESH_SECONDS);
                title { "Turnwise" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { "Turnwise" }
                    p.note { "Schema " (schema) ", counted at " (counts.at.format("%F %T UTC")) }
                }
                (totals(&counts.queues))
                (sections(counts, history))
            }
        }
    };
    page.into_string()
}

fn sections(counts: &Counts, history: &History) -> Markup {
    let parked_total = counts.queues.iter().map(|queue| queue.parked).sum();
    html! {
        section {
            h2 { "Share of executions, by minute" }
            div.charts {
                @for shares in history.shares.chunk_by(|a, b| a.queue == b.queue) {
                    (chart::figure(shares))
                }
                @if history.shares.is_empty() {
                    p.note { "No execution has ended in the last hour." }
                }
            }
        }
        section {
            h2 { "Busiest tenants" }
            (tenants(&counts.classes))
        }
        section {
            h2 { (heading("Queues", SHOWN_ROWS, "busiest", counts.queues.len() as u64)) }
            (queues(&counts.queues))
        }
        section {
            h2 { (heading("Parked tasks", history.parked.len(), "oldest", parked_total)) }
            (parked(&history.parked))
        }
        section {
            h2 { (heading("Policies", SHOWN_ROWS, "first", counts.policies.len() as u64)) }
            (policies(&counts.policies))
        }
    }
}

/// A heading that says so when only some rows are shown.
fn heading(title: &str, shown: usize, which: &str, total: u64) -> String {
    match total > shown as u64 {
        true => format!("{title}: the {which} {shown} of {}", number(total)),
        false => title.into(),
    }
}

fn totals(queues: &[QueueStatus]) -> Markup {
    let sum = |count: fn(&QueueStatus) -> u64| number(queues.iter().map(count).sum());
    let oldest = queues
        .iter()
        .filter_map(|queue| queue.oldest_wait_s)
        .reduce(f64::max);
    let figures = [
        ("Ready", sum(|queue| queue.ready)),
        ("Running", sum(|queue| queue.running)),
        ("Awaiting retry", sum(|queue| queue.retry_wait)),
        ("Parked", sum(|queue| queue.parked)),
        ("Oldest wait", wait(oldest)),
    ];
    html! {
        dl { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } }
    }
}

fn tenants(classes: &[ClassStatus]) -> Markup {
    let columns = [
        Text("Key"),
        Text("Queue"),
        Number("Priority"),
        Number("Backlog"),
        Number("Running"),
        Number("Last 5 minutes"),
        Number("Oldest wait"),
    ];
    let rows = classes.iter().map(|class| {
        [
            class.fairness_key.clone(),
            class.queue.clone(),
            class.priority.to_string(),
            number(class.ready),
            number(class.running),
            number(class.dispatched),
            wait(class.oldest_wait_s),
        ]
    });
    table(columns, rows, "No task is ready or running.")
}

fn queues(queues: &[QueueStatus]) -> Markup {
    let columns = [
        Text("Queue"),
        Text("State"),
        Number("Ready"),
        Number("Delayed"),
        Number("Running"),
        Number("Awaiting retry"),
        Number("Parked"),
        Number("Oldest wait"),
    ];
    let rows = queues.iter().take(SHOWN_ROWS).map(|queue| {
        [
            queue.queue.clone(),
            if queue.paused { "paused" } else { "open" }.into(),
            number(queue.ready),
            number(queue.delayed),
            number(queue.running),
            number(queue.retry_wait),
            number(queue.parked),
            wait(queue.oldest_wait_s),
        ]
    });
    table(columns, rows, "No queue has a live task.")
}

fn parked(tasks: &[Task]) -> Markup {
    let columns = [
        Number("Task"),
        Text("Queue"),
        Text("Key"),
        Text("Type"),
        Number("Attempts"),
        Text("Reason"),
        Text("Last error"),
    ];
    let rows = tasks.iter().map(|task| {
        [
            task.id.to_string(),
            task.queue.clone(),
            task.class().into(),
            task.task_type.clone(),
            task.attempts.to_string(),
            long_text(task.reason.as_deref()),
            long_text(task.last_error.as_deref()),
        ]
    });
    table(columns, rows, "No task is parked.")
}

fn policies(bindings: &[Binding]) -> Markup {
    let columns = [
        Text("Queue"),
        Text("Decides"),
        Text("Policy"),
        Text("Config"),
        Number("Hosts"),
        Number("Faults"),
        Text("Last fault"),
    ];
    let rows = bindings.iter().take(SHOWN_ROWS).map(|binding| {
        let name = long_text(binding.name.as_deref());
        [
            binding.queue.clone().unwrap_or_else(|| "(all)".into()),
            binding.slot.to_string(),
            match binding.action {
                BindingAction::Quarantined => format!("{name} (quarantined: its stand-in decides)"),
                _ => name,
            },
            long_text(Some(binding.config.as_json())),
            binding.hosts.len().to_string(),
            number(binding.faults),
            long_text(binding.last_fault.as_deref()),
        ]
    });
    table(columns, rows, "No policy is bound.")
}

fn number(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

fn wait(seconds: Option<f64>) -> String {
    match seconds.map(|seconds| seconds as u64) {
        None => "–".into(),
        Some(s @ ..60) => format!("{s}s"),
        Some(s @ ..3600) => format!("{}m {}s", s / 60, s % 60),
        Some(s @ ..86_400) => format!("{}h {}m", s / 3600, s / 60 % 60),
        Some(s) => format!("{}d {}h", s / 86_400, s / 3600 % 24),
    }
}

fn long_text(text: Option<&str>) -> String {
    shorten(text.unwrap_or("–"), SHOWN_CHARACTERS)
}
