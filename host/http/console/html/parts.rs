//! Headings, cards, badges and pagers.

use maud::{Markup, Render, html};

use super::format::{Text, moment, number, wait};
use crate::http::console::Visit;
use crate::http::console::link::Link;
use crate::model::{Invalid, TaskState, Timestamp};
use crate::store::console::{Found, Tally};

/// The rows in a page of a list.
pub const PAGE_SIZE: usize = 50;

/// What a badge says of its subject.
#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Active,
    Good,
    Warning,
    Bad,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Active => "active",
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Bad => "bad",
        }
    }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span class={ "badge " (tone.class()) } { (Text(text)) } " " }
}

/// Each state that a task can be found by, in the order of its life.
pub const STATES: [(TaskState, &str, Tone); 6] = [
    (TaskState::Ready, "Ready", Tone::Plain),
    (TaskState::Leased, "Running", Tone::Active),
    (TaskState::RetryWait, "Awaiting retry", Tone::Warning),
    (TaskState::Parked, "Parked", Tone::Bad),
    (TaskState::Done, "Done", Tone::Good),
    (TaskState::Cancelled, "Cancelled", Tone::Plain),
];

pub fn state_badge(state: TaskState, is_due: bool) -> Markup {
    match STATES.iter().find(|(known, ..)| *known == state) {
        _ if state == TaskState::Ready && !is_due => badge(Tone::Plain, "Delayed"),
        Some((_, label, tone)) => badge(*tone, label),
        None => badge(Tone::Plain, state.as_str()),
    }
}

pub fn link(to: Link, text: &str) -> Markup {
    html! { a href=(to) { (Text(text)) } }
}

pub fn task_link(id: i64) -> Markup {
    link(Link::task(id), &format!("#{id}"))
}

/// A count that leads to what it counts.
pub fn count_link(count: u64, to: Link) -> Markup {
    html! { @if count == 0 { span.faint { "0" } } @else { a href=(to) { (number(count)) } } }
}

pub fn heading(title: &str, note: Markup, actions: Markup) -> Markup {
    html! {
        div.heading {
            div { h1 { (Text(title)) } p.note { (note) } }
            div.actions { (actions) }
        }
    }
}

/// Says how old a census is.
pub fn counted(at: Timestamp, now: Timestamp) -> Markup {
    html! { "Counted " (moment(at, now)) }
}

pub fn card(title: &str, aside: Markup, body: Markup) -> Markup {
    html! {
        section.card {
            div.card-head { h2 { (title) } div.aside { (aside) } }
            (body)
        }
    }
}

/// Names and values. Those without a value are left out.
pub fn facts(facts: impl IntoIterator<Item = (&'static str, Option<Markup>)>) -> Markup {
    html! {
        dl.facts {
            @for (name, value) in facts {
                @if let Some(value) = value { div { dt { (name) } dd { (value) } } }
            }
        }
    }
}

pub fn tile(label: &str, value: impl Render, tone: Tone, to: Link) -> Markup {
    html! { a class={ "tile " (tone.class()) } href=(to) { span { (label) } b { (value) } } }
}

/// A tile for each state, which leads to those of `tasks` that are in it.
pub fn tiles(tally: &Tally, at: Timestamp, tasks: &Link) -> Markup {
    let state = |label, count, state: TaskState, tone| {
        let tone = if count == 0 { Tone::Plain } else { tone };
        tile(
            label,
            number(count),
            tone,
            tasks.clone().with("state", state),
        )
    };
    let longest = Link::to("tenants")
        .with_any("queue", tasks.get("queue"))
        .with("sort", "wait");
    html! {
        div.tiles {
            (state("Ready", tally.ready, TaskState::Ready, Tone::Plain))
            (state("Delayed", tally.delayed, TaskState::Ready, Tone::Plain))
            (state("Running", tally.running, TaskState::Leased, Tone::Active))
            (state("Awaiting retry", tally.retry_wait, TaskState::RetryWait, Tone::Warning))
            (state("Parked", tally.parked, TaskState::Parked, Tone::Bad))
            (tile("Oldest wait", wait(tally.waiting_since, at), Tone::Plain, longest))
        }
    }
}

/// Links that each set `field` of this page, and go back to its start.
pub fn tabs<'a>(
    here: &Link,
    (field, current): (&str, Option<&str>),
    choices: impl IntoIterator<Item = (Option<&'a str>, &'a str)>,
) -> Markup {
    let first_page = here.clone().without("before").without("page");
    html! {
        nav.tabs aria-label=(field) {
            @for (value, label) in choices {
                a href=(first_page.clone().with_any(field, value)) aria-current=[(value == current).then_some("true")] { (label) }
            }
        }
    }
}

/// Follows a search. One that ran out of its span before it filled its page is marked, so that the
/// script goes on with it.
pub fn search_pager<T>(here: &Link, found: &Found<T>) -> Markup {
    let is_unfinished = found.items.len() < PAGE_SIZE;
    html! {
        nav.pager #pager aria-label="Pages" {
            @if here.get("before").is_some() { a.button href=(here.clone().without("before")) { "Newest" } }
            @if let Some(before) = found.before {
                a.button rel="next" href=(here.clone().with("before", before)) data-unfinished[is_unfinished] {
                    @if is_unfinished { "Search further back" } @else { "Older" }
                }
            }
        }
    }
}

/// The place of a numbered page in its list.
#[derive(Clone, Copy)]
pub struct Paging {
    page: usize,
}

impl Paging {
    pub fn of(visit: &Visit) -> Result<Self, Invalid> {
        let page = visit.number("page")?.unwrap_or(1);
        Invalid::check_range("page", 1..=1_000_000, page).map(|()| Self { page })
    }

    pub fn skip(self) -> usize {
        (self.page - 1) * PAGE_SIZE
    }

    pub fn cut<I: IntoIterator>(self, items: I) -> impl Iterator<Item = I::Item> {
        items.into_iter().skip(self.skip()).take(PAGE_SIZE)
    }

    pub fn pager(self, here: &Link, total: usize) -> Markup {
        let pages = total.div_ceil(PAGE_SIZE);
        let to = |page| here.clone().with("page", page);
        html! {
            @if pages > 1 || self.page > 1 {
                nav.pager aria-label="Pages" {
                    span.note { "Page " (number(self.page as u64)) " of " (number(pages as u64)) }
                    @if self.page > 1 { a.button rel="prev" href=(to(self.page - 1)) { "Previous" } }
                    @if self.page < pages { a.button rel="next" href=(to(self.page + 1)) { "Next" } }
                }
            }
        }
    }
}
