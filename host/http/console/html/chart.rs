//! One queue's last hour: a column for each minute, divided among the keys.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::format::{Text, number, several};
use super::parts::link;
use crate::admin::console::Census;
use crate::http::console::Visit;
use crate::http::console::link::Link;
use crate::model::{Binding, Timestamp};
use crate::store::console::Minute;

const MINUTES: usize = 60;
const NAMED_CHANGES: usize = 3;
const OTHER_KEYS: &str = "other keys";
const GREY: &str = "#9ca3af";

/// `minutes` are by key, with the unnamed keys last.
pub fn figure(visit: &Visit, census: &Census, queue: &str, minutes: &[Minute]) -> Markup {
    let column = |time: Timestamp| {
        let ago = census.at.timestamp() / 60 - time.timestamp() / 60;
        usize::try_from(ago)
            .ok()
            .and_then(|ago| (MINUTES - 1).checked_sub(ago))
    };
    let mut totals = [0; MINUTES];
    for minute in minutes {
        if let Some(x) = column(minute.start) {
            totals[x] += minute.executions;
        }
    }
    let (total, peak) = (totals.iter().sum(), totals.into_iter().fold(1, u64::max));

    let series: Vec<_> = minutes.chunk_by(|a, b| a.key == b.key).collect();
    let keys: Vec<_> = series
        .iter()
        .filter_map(|it| it[0].key.as_deref())
        .collect();
    let colours = visit.memory.palettes.colours(queue, &keys);
    let (mut tops, mut bars, mut legend) = ([100.0; MINUTES], Vec::new(), Vec::new());
    for (index, series) in series.into_iter().enumerate() {
        let key = series[0].key.as_deref();
        let (name, colour) = (
            key.unwrap_or(OTHER_KEYS),
            colours.get(index).unwrap_or(&GREY),
        );
        let (class, mut executions) = (format!("key{index}"), 0);
        for minute in series {
            let Some(x) = column(minute.start) else {
                continue;
            };
            let height = 100.0 * minute.executions as f64 / peak as f64;
            tops[x] -= height;
            executions += minute.executions;
            bars.push(html! {
                rect class=(class) fill=(colour) x=(x) y=(format!("{:.1}", tops[x])) width="0.84" height=(format!("{height:.1}")) {
                    title { (Text(name)) ": " (number(minute.executions)) " at " (minute.start.format("%R")) }
                }
            });
        }
        let label = format!(
            "{name} {:.0}%",
            100.0 * executions as f64 / u64::max(total, 1) as f64
        );
        legend.push(html! {
            li class=(class) {
                svg viewBox="0 0 1 1" { rect fill=(colour) width="1" height="1" {} }
                @if let Some(key) = key { (link(Link::tenant(queue, key), &label)) } @else { (label) }
            }
        });
    }

    let bears = |change: &&Binding| change.queue.as_deref().is_none_or(|own| own == queue);
    let changes = census.policy_changes.iter().filter(bears);
    let changes: Vec<_> = changes
        .filter_map(|it| Some((column(it.at?)?, it)))
        .collect();
    let caption = format!("{queue}: {}", several(total, "execution"));
    html! {
        figure data-key=(queue) {
            figcaption { (link(Link::queue(queue), &caption)) span.note { "peak " (number(peak)) " a minute" } }
            svg.chart viewBox={ "0 0 " (MINUTES) " 100" } preserveAspectRatio="none" role="img" aria-label=(Text(&caption)) {
                @for bar in bars { (bar) }
                @for (x, _) in &changes { line x1=(x) x2=(x) y2="100" {} }
            }
            div.axis { span { "1 hour ago" } span { "30 minutes ago" } span { "now" } }
            ul.legend {
                @for entry in legend { (entry) }
                @for (_, change) in &changes[changes.len().saturating_sub(NAMED_CHANGES)..] {
                    li.change { (link(Link::to("policies"), &describe(change))) }
                }
            }
        }
    }
}

/// One key's minutes, and under no name the rest of `all`.
pub fn against_the_rest(own: Vec<Minute>, all: &[Minute]) -> Vec<Minute> {
    let mut rest = BTreeMap::<Timestamp, u64>::new();
    for minute in all {
        *rest.entry(minute.start).or_default() += minute.executions;
    }
    for minute in &own {
        let others = rest.entry(minute.start).or_default();
        *others = others.saturating_sub(minute.executions);
    }
    let rest = rest.into_iter().filter(|(_, executions)| *executions > 0);
    let unnamed = |(start, executions)| Minute {
        key: None,
        start,
        executions,
    };
    own.into_iter().chain(rest.map(unnamed)).collect()
}

fn describe(change: &Binding) -> String {
    let name = change.name.as_deref().unwrap_or(change.slot.as_str());
    let time = change.at.unwrap_or_default().format("%R UTC");
    format!(
        "{name} {} at {time}",
        change.action.as_str().replace('_', " ")
    )
}
