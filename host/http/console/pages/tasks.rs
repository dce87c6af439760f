//! Tasks, newest first, under the filters in the URL.

use maud::{Markup, html};

use crate::admin::ListTasks;
use crate::admin::console::search;
use crate::http::console::html::Page;
use crate::http::console::html::format::{Text, both_ends, moment};
use crate::http::console::html::forms::filters;
use crate::http::console::html::parts::{
    PAGE_SIZE, STATES, heading, link, search_pager, state_badge, tabs, task_link,
};
use crate::http::console::html::table::Column::{Name, Number, Wide};
use crate::http::console::html::table::table;
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::lifecycle::Action;
use crate::model::{Invalid, Timestamp};
use crate::store::console::TaskLine;

pub const ROUTE: Route = (
    "tasks",
    &[
        "state", "queue", "key", "type", "flow", "batch", "reason", "before",
    ],
);

/// The label and name of each filter but the state.
pub const FILTERS: [(&str, &str); 6] = [
    ("Tenant", "key"),
    ("Queue", "queue"),
    ("Type", "type"),
    ("Flow", "flow"),
    ("Batch", "batch"),
    ("Parked because", "reason"),
];

pub fn read_filters(visit: &Visit) -> Result<ListTasks, Invalid> {
    Ok(ListTasks {
        state: visit.parse("state")?,
        queue: visit.text("queue"),
        key: visit.text("key"),
        task_type: visit.text("type"),
        flow: visit.text("flow"),
        batch: visit.number("batch")?,
        reason: visit.text("reason"),
        ..ListTasks::default()
    })
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (here, wanted) = (&visit.here, read_filters(&visit)?);
    let searching = search::tasks(visit.engine(), &wanted, visit.number("before")?, PAGE_SIZE);
    let (found, now) = (visit.read(searching).await?, visit.now().await?);

    let offer = |action: Action, name, label| {
        let applies = wanted
            .state
            .is_none_or(|state| action.states().contains(&state));
        html! {
            @if applies && visit.may_act() && wanted != ListTasks::default() {
                a.button href=(here.clone().without("before").renamed(name)) { (label) }
            }
        }
    };
    let actions = html! {
        form.jump action="task" { input name="id" inputmode="numeric" placeholder="Go to task id" aria-label="Go to task id" required; }
        (offer(Action::Redrive, "confirm-redrive", "Redrive all…"))
        (offer(Action::Cancel, "confirm-cancel", "Cancel all…"))
    };
    let states = STATES.map(|(state, label, _)| (Some(state.as_str()), label));
    let if_empty = match found.before {
        Some(_) => "None among the newest matches.",
        None => "No task matches.",
    };
    let body = html! {
        (heading("Tasks", html! { "Newest first" }, actions))
        section.card {
            (filters(here, &["state"], &FILTERS))
            (tabs(here, ("state", here.get("state")), [(None, "All")].into_iter().chain(states)))
            (list(&found.items, now, if_empty))
            (search_pager(here, &found))
        }
    };
    Ok(Page::new("Tasks", body))
}

pub fn list(tasks: &[TaskLine], now: Timestamp, if_empty: &str) -> Markup {
    let columns = [
        Name("Task"),
        Name("State"),
        Name("Type"),
        Name("Tenant"),
        Name("Queue"),
        Number("Attempts"),
        Number("Enqueued"),
        Wide("Last error"),
    ];
    let rows = tasks.iter().map(|task| {
        let cells = [
            task_link(task.id),
            state_badge(task.state, task.available_at <= now),
            html! { (Text(&task.task_type)) },
            link(Link::tenant(&task.queue, &task.key), &task.key),
            html! { (Text(&task.queue)) },
            html! { (task.attempts) },
            moment(task.enqueued_at, now),
            both_ends(task.error.as_deref().unwrap_or_default()),
        ];
        (task.id, cells)
    });
    table(columns, rows, if_empty)
}
