//! The frame around every page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Page;
use super::format::Text;
use crate::http::console::{STYLE, Visit};
use crate::http::problem::Problem;

/// Each section's label, and its pages: the list, then that of one item.
const SECTIONS: [(&str, [&str; 2]); 8] = [
    ("Overview", ["overview", ""]),
    ("Tenants", ["tenants", "tenant"]),
    ("Tasks", ["tasks", "task"]),
    ("Queues", ["queues", "queue"]),
    ("Batches", ["batches", "batch"]),
    ("Schedules", ["schedules", ""]),
    ("Policies", ["policies", ""]),
    ("Events", ["events", ""]),
];

const ICON: &str = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'>\
    <path d='M2 3h12M2 8h8M2 13h4' stroke='%236366f1' stroke-width='3' stroke-linecap='round'/></svg>";

pub fn document(visit: &Visit, base: Option<&str>, page: Page) -> Markup {
    let title = match page.title.as_str() {
        "Overview" => "Turnwise".into(),
        title => format!("{title} · Turnwise"),
    };
    let head = html! {
        @if let Some(base) = base { base href=(base); }
        link rel="stylesheet" href="style.css";
        script src="script.js" defer {}
        @if let Some(seconds) = page.refresh_s.filter(|seconds| *seconds < 5) {
            noscript { meta http-equiv="refresh" content=(seconds); }
        }
    };
    let body = html! {
        header.top {
            a.brand href="overview" { "Turnwise" }
            nav aria-label="Sections" {
                @for (label, pages) in SECTIONS {
                    a href=(pages[0]) aria-current=[pages.contains(&visit.here.name).then_some("page")] { (label) }
                }
            }
            span.who title={ "Your role, on the schema " (visit.engine().schema()) } { (visit.role.as_str()) }
            button #live type="button" hidden {}
        }
        p #outage role="alert" hidden {}
        main data-refresh=[page.refresh_s] { (page.body) }
        p #toast role="status" {}
    };
    frame(&title, head, body)
}

pub fn refusal(problem: &Problem) -> Markup {
    let title = match problem.status {
        401 => "Sign in to Turnwise",
        _ => "Not allowed",
    };
    let body = html! {
        main {
            section.empty {
                h1 { (title) }
                p #outcome { (Text(&problem.detail)) }
                @if problem.status == 401 { p { a.button href="" { "Try again" } } }
            }
        }
    };
    frame(title, html! { style { (PreEscaped(STYLE)) } }, body)
}

fn frame(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (Text(title)) }
                link rel="icon" href=(ICON);
                (head)
            }
            body { (body) }
        }
    }
}
