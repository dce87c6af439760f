//! One queue's last hour: a column per minute, divided among the keys.

use maud::{Markup, html};

use super::number;
use crate::model::text::printable;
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
            Some(key) => (printable(key), format!("key{index}")),
            None => ("other keys".into(), "others".into()),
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
            let (y, height) = (format!("{:.2}", tops[x]), format!("{height:.2}"));
            bars.push(html! {
                rect class=(colour) x=(x) y=(y) width="0.88" height=(height) { title { (hint) } }
            });
        }
        let overall = percent(series.iter().map(|share| share.executions).sum(), total);
        legend.push(html! { li { i class=(colour) {} (format!("{name} {overall:.0}%")) } });
    }

    let caption = format!(
        "{}: {} executions",
        printable(&shares[0].queue),
        number(total)
    );
    html! {
        figure {
            figcaption { (caption) }
            svg viewBox={ "0 0 " (MINUTES) " 100" } preserveAspectRatio="none" role="img" aria-label=(caption) {
                @for bar in bars { (bar) }
            }
            div.axis { span { "1 hour ago" } span { "30 minutes ago" } span { "now" } }
            ul.legend { @for entry in legend { (entry) } }
        }
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
