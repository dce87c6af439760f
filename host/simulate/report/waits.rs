//! The chart of waits: for each tenant and policy, a line from the median to the 99th percentile.

use maud::{Markup, html};

use super::svg::{COLOURS, Svg, WIDTH, without_middle};
use crate::simulate::Comparison;
use crate::simulate::figures::span;

pub const TENANTS: usize = 15;

const LEFT: f64 = 22.0;
const RIGHT: f64 = WIDTH - 124.0;
const LINE: f64 = 17.0;

/// Round times, each about ten times the last.
const TICKS: [f64; 11] = [
    0.001,
    0.01,
    0.1,
    1.0,
    10.0,
    60.0,
    600.0,
    3600.0,
    86_400.0,
    864_000.0,
    8_640_000.0,
];

/// A logarithmic scale. Whatever is below its lower end, as a wait of zero is, is drawn there.
struct Scale {
    lowest: f64,
    highest: f64,
}

impl Scale {
    fn covering(waits: impl Iterator<Item = f64> + Clone) -> Self {
        let least = waits.clone().filter(|wait| *wait > 0.0).reduce(f64::min);
        let below = |tick: &f64| *tick < least.unwrap_or(1.0);
        let lowest = TICKS.into_iter().rfind(below).unwrap_or(TICKS[0]);
        Self {
            lowest,
            highest: waits.fold(lowest * 10.0, f64::max),
        }
    }

    fn x(&self, wait: f64) -> f64 {
        let fraction = (wait / self.lowest).max(1.0).ln() / (self.highest / self.lowest).ln();
        LEFT + fraction * (RIGHT - LEFT)
    }
}

pub fn chart(comparison: &Comparison) -> Markup {
    let runs = || comparison.runs.iter().zip(COLOURS.into_iter().cycle());
    let tenants = comparison.notable_tenants(TENANTS);
    let shown = runs().flat_map(|(run, _)| tenants.iter().map(|tenant| &run.by_tenant[*tenant]));
    let waits = shown.flat_map(|figures| [figures.wait_p50_s, figures.wait_p99_s]);
    let scale = Scale::covering(waits.flatten());

    let mut svg = Svg::default();
    let entries = runs().map(|(run, colour)| (run.label.as_str(), colour));
    let top = svg.legend(10.0, entries);
    let band = LINE * (comparison.runs.len() as f64 + 1.5);
    let bottom = top + band * tenants.len() as f64;
    let on_scale = |tick: &f64| (scale.lowest..=scale.highest).contains(tick);
    let mut labelled_at = f64::MIN;
    for tick in TICKS.into_iter().filter(on_scale) {
        let (x, prefix) = (scale.x(tick), if tick == scale.lowest { "≤" } else { "" });
        svg.grid_line((x, top), (x, bottom));
        if x - labelled_at > 42.0 {
            svg.text(
                (x, bottom + 12.0),
                "middle",
                &format!("{prefix}{}", span(tick)),
            );
            labelled_at = x;
        }
    }
    let caption = "Median wait (dot) to 99th percentile; log scale";
    svg.text((WIDTH / 2.0, bottom + 34.0), "middle", caption);

    for (row, &place) in tenants.iter().enumerate() {
        let mut y = top + band * row as f64;
        svg.grid_line((10.0, y), (WIDTH - 10.0, y));
        y += 12.0;
        svg.text(
            (10.0, y),
            "start",
            &without_middle(&comparison.tenants[place], 46),
        );
        for (run, colour) in runs() {
            y += LINE;
            let figures = &run.by_tenant[place];
            let Some((median, tail)) = figures.wait_p50_s.zip(figures.wait_p99_s) else {
                svg.text((WIDTH - 6.0, y), "end", "none started");
                continue;
            };
            let (from, to) = (scale.x(median), scale.x(tail));
            svg.draw(html! {
                path d=(format!("M{from:.1} {y}H{to:.1}m0 -5v10")) stroke=(colour) stroke-width="2.5" {}
                circle cx=(format!("{from:.1}")) cy=(y) r="5" fill=(colour) {}
            });
            let range = format!("{} to {}", span(median), span(tail));
            svg.text((WIDTH - 6.0, y), "end", &range);
        }
    }
    svg.finish("Wait per tenant under each policy", bottom + 50.0)
}
