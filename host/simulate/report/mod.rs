//! The HTML report: one file, with no script and nothing to fetch.

mod shares;
mod svg;
mod waits;

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

use super::Comparison;
use crate::model::text::printable;
use shares::Shares;

const STYLE: &str = include_str!("style.css");
const TABLE_TENANTS: usize = 1000;

pub(super) fn page(workload: &str, comparison: &Comparison) -> Markup {
    let (tasks, tenants) = (comparison.tenant_of.len(), comparison.tenants.len());
    let shares = Shares::new(comparison);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Simulation of " (UserText(workload)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "Simulation of " (UserText(workload)) }
                @for verdict in comparison.verdicts() {
                    p.verdict { (UserText(&verdict)) }
                }
                p { "Tasks: " (tasks) ". Tenants: " (tenants) ". Workers: " (comparison.workers) "." }
                @for warning in comparison.warnings() {
                    p.warning { (UserText(&warning)) }
                }

                h2 { "Wait per tenant" }
                p { "From a task's arrival to its first start."
                    @if tenants > waits::TENANTS { " These are the tenants who gain or lose most, and the largest." }
                }
                (waits::chart(comparison))

                h2 { "Share over time" }
                p { "Who had the workers. The blank part is idle." }
                div.charts {
                    @for run in &comparison.runs {
                        div { h3 { (UserText(&run.label)) } (shares.chart(run)) }
                    }
                }

                h2 { "Figures" }
                p {
                    "A task that never started has no wait. The time to finish includes retries."
                    @if tenants > TABLE_TENANTS { " These are the " (TABLE_TENANTS) " tenants with the most tasks." }
                }
                div.scrolls tabindex="0" { (table(comparison)) }
            }
        }
    }
}

fn table(comparison: &Comparison) -> Markup {
    html! {
        table {
            thead { tr { @for heading in Comparison::HEADINGS { th { (heading) } } } }
            @for tenant in comparison.rows(TABLE_TENANTS).chunks(comparison.runs.len()) {
                tbody {
                    @for row in tenant {
                        tr { @for cell in row { td { (UserText(cell)) } } }
                    }
                }
            }
        }
    }
}

/// A name or a message as a terminal shows it, with control characters spelled out.
///
/// The released report writes markup characters as numeric references, where maud would name them.
struct UserText<'a>(&'a str);

impl Render for UserText<'_> {
    fn render_to(&self, page: &mut String) {
        for character in printable(self.0).chars() {
            match character {
                '&' | '<' | '>' | '"' | '\'' => *page += &format!("&#{};", u32::from(character)),
                plain => page.push(plain),
            }
        }
    }
}
