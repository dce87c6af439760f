//! One queue's last hour: a column per minute, divided among the keys.

use super::markup::{Markup, tag, text};
use super::number;
use crate::store::Share;

const MINUTES: usize = 60;

/// `shares` are those of one queue, by key.
pub(super) fn figure(shares: &[Share]) -> Markup {
    let column =
        |share: &Share| MINUTES - 1 - share.minutes_ago.clamp(0, MINUTES as i64 - 1) as usize;
    let mut totals = [0; MINUTES];
    for share in shares {
        totals[column(share)] += share.executions;
    }
    let total: u64 = totals.iter().sum();

    let (mut tops, mut bars, mut legend) = ([100.0; MINUTES], Vec::new(), Vec::new());
    for (index, series) in shares.chunk_by(|a, b| a.key == b.key).enumerate() {
        let (name, colour) = match &series[0].key {
            Some(key) => (key.as_str(), format!("key{index}")),
            None => ("other keys", "others".into()),
        };
        for share in series {
            let x = column(share);
            let height = percent(share.executions, totals[x]);
            tops[x] -= height;
            let hint = format!(
                "{name}: {} ({height:.0}%), {} min ago",
                number(share.executions),
                share.minutes_ago
            );
            let bar = tag("rect")
                .class(&colour)
                .attribute("x", x)
                .attribute("y", format_args!("{:.2}", tops[x]))
                .attribute("width", 0.88)
                .attribute("height", format_args!("{height:.2}"));
            bars.push(bar.around([tag("title").text(hint)]));
        }
        let overall = percent(series.iter().map(|share| share.executions).sum(), total);
        legend.push(tag("li").around([
            tag("i").class(colour).text(""),
            text(format_args!("{name} {overall:.0}%")),
        ]));
    }

    let caption = format!("{}: {} executions", shares[0].queue, number(total));
    let plot = tag("svg")
        .attribute("viewBox", format_args!("0 0 {MINUTES} 100"))
        .attribute("preserveAspectRatio", "none")
        .attribute("role", "img")
        .attribute("aria-label", &caption);
    tag("figure").around([
        tag("figcaption").text(&caption),
        plot.around(bars),
        tag("div")
            .class("axis")
            .around(["1 hour ago", "30 minutes ago", "now"].map(|label| tag("span").text(label))),
        tag("ul").class("legend").around(legend),
    ])
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
