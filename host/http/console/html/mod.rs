//! The parts that pages are made of.

pub mod chart;
pub mod controls;
pub mod format;
pub mod forms;
pub mod layout;
pub mod parts;
pub mod table;
pub mod tenants;

use maud::{Markup, html};

use super::link::Link;
use crate::http::problem::Problem;

/// What goes inside the [`layout`].
pub(super) struct Page {
    title: String,
    body: Markup,
    /// After how many seconds it is fetched again.
    refresh_s: Option<u32>,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self {
            title: title.into(),
            body,
            refresh_s: Some(5),
        }
    }

    /// For one that must not change under the reader, or that no GET gives.
    pub fn still(self) -> Self {
        Self {
            refresh_s: None,
            ..self
        }
    }

    /// Stands in for a page that needs a census, while the first is taken.
    pub fn counting(title: &str) -> Self {
        let body = html! {
            (parts::heading(title, html! {}, html! {}))
            section.empty {
                h2 { "Counting…" }
                p { "There are many tasks, so they are counted in the background. The figures will appear here." }
            }
        };
        Self {
            refresh_s: Some(1),
            ..Self::new(title, body)
        }
    }

    /// What an action did. The script shows `#outcome` on the page that sent it.
    pub fn done(outcome: &str, back: &Link) -> Self {
        let body = html! {
            section.empty {
                h1 #outcome { (format::Text(outcome)) }
                p { a.button href=(back) { "Go on" } }
            }
        };
        Self::new("Done", body).still()
    }

    pub fn of_problem(problem: &Problem, can_be_repeated: bool) -> Self {
        let may_pass = can_be_repeated && problem.status >= 500;
        let body = html! {
            section.empty {
                h1 { (problem.title) }
                p #outcome { (format::Text(&problem.detail)) }
                @if may_pass {
                    p { "This page tries again by itself." }
                } @else {
                    p { a.button href="overview" { "Go to the overview" } }
                }
            }
        };
        Self {
            refresh_s: may_pass.then_some(2),
            ..Self::new(problem.title, body)
        }
    }
}
