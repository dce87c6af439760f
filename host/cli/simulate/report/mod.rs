//! The HTML report: one file, with no script and nothing to fetch.

mod shares;
mod svg;
mod waits;

use std::fmt::{Error, Write};

use super::comparison::Comparison;
use svg::Escaped;

const TABLE_TENANTS: usize = 1000;

pub fn html(workload: &str, comparison: &Comparison) -> Result<String, Error> {
    let (workload, style) = (Escaped(workload), include_str!("style.css"));
    let (tasks, tenants) = (comparison.tenant_of.len(), comparison.tenants.len());
    let workers = comparison.workers;
    let mut page = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Simulation of {workload}</title>
<style>{style}</style>
<h1>Simulation of {workload}</h1>
<p>Tasks: {tasks}. Tenants: {tenants}. Workers: {workers}.</p>
"#
    );
    for warning in comparison.trials.iter().flat_map(|trial| trial.warnings()) {
        writeln!(page, r#"<p class="warning">{}</p>"#, Escaped(&warning))?;
    }

    writeln!(page, "<h2>Wait per tenant</h2>")?;
    write!(page, "<p>From a task's arrival to its first start.")?;
    cut_note(&mut page, tenants, waits::TENANTS)?;
    page += &waits::chart(comparison)?;

    writeln!(page, "<h2>Share over time</h2>")?;
    writeln!(page, "<p>Who had the workers. The blank part is idle.</p>")?;
    let shares = shares::Shares::new(comparison);
    for trial in &comparison.trials {
        writeln!(page, "<h3>{}</h3>", Escaped(&trial.label))?;
        page += &shares.chart(trial)?;
    }

    writeln!(page, "<h2>Figures</h2>")?;
    write!(page, "<p>A task that never started has no wait.")?;
    cut_note(&mut page, tenants, TABLE_TENANTS)?;
    let headings = Comparison::HEADINGS.join("<th>");
    writeln!(page, "<table><thead><tr><th>{headings}</thead>")?;
    let rows = comparison.rows(TABLE_TENANTS);
    for tenant in rows.chunks(comparison.trials.len()) {
        page += "<tbody>";
        for row in tenant {
            page += "<tr>";
            for cell in row {
                write!(page, "<td>{}", Escaped(cell))?;
            }
        }
        page += "</tbody>\n";
    }
    Ok(page + "</table>\n</html>\n")
}

/// Ends a paragraph, saying so if what follows leaves tenants out.
fn cut_note(page: &mut String, tenants: usize, shown: usize) -> std::fmt::Result {
    if tenants > shown {
        write!(page, " These are the {shown} tenants with the most tasks.")?;
    }
    writeln!(page, "</p>")
}
