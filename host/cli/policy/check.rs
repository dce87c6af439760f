//! `turnwise policy check`: tries a policy on generated inputs, under production limits.

use anyhow::{Result, bail};
use serde::Serialize;
use turnwise::policy::Interface;
use turnwise::policy::check::{Depth, Findings, Options};
use turnwise::simulate;

use super::subject::SubjectArgs;
use crate::cli::output::{self, Output};

#[derive(clap::Args)]
pub struct Args {
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
    /// Picks the generated inputs
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    #[command(flatten)]
    subject: SubjectArgs,
}

#[derive(Serialize)]
struct Report {
    policy: String,
    digest: String,
    interface: Interface,
    #[serde(flatten)]
    findings: Findings,
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let subject = args.subject.load().await?;
    let options = Options::new(Depth::Full)
        .attributes(subject.attributes)
        .seed(args.seed);
    let report = Report {
        policy: subject.name,
        digest: subject.component.digest().into(),
        interface: subject.component.interface(),
        findings: simulate::check(
            &subject.sandbox,
            &subject.component,
            &subject.config,
            &options,
        )
        .await?,
    };
    report.print(output)?;
    let Findings {
        faults, warnings, ..
    } = &report.findings;
    if !faults.is_empty() || args.strict && !warnings.is_empty() {
        bail!("{} failed its check", report.policy);
    }
    output.text("passed")
}

impl Report {
    fn print(&self, output: Output) -> Result<()> {
        if output.json {
            return output::json_line(self);
        }
        output.text(format_args!(
            "{} ({}), {}",
            self.policy, self.interface, self.digest
        ))?;
        let percent = |part: f64, whole: f64| format!("{:.1}%", 100.0 * part / whole);
        let rows = self.findings.sizes.iter().map(|size| {
            [
                size.items.to_string(),
                size.inputs.to_string(),
                size.fuel.to_string(),
                percent(size.fuel as f64, size.fuel_limit as f64),
                format!("{:.1} MiB", size.memory_bytes as f64 / f64::from(1 << 20)),
                percent(size.memory_bytes as f64, self.findings.memory_limit as f64),
            ]
        });
        output.grid(
            ["ITEMS", "INPUTS", "FUEL", "OF LIMIT", "MEMORY", "OF LIMIT"],
            rows,
        )?;
        for warning in &self.findings.warnings {
            output.text(format_args!("warning: {warning}"))?;
        }
        for fault in &self.findings.faults {
            output.text(format_args!("fault: {fault}"))?;
            if let Some(input) = &fault.input {
                output.text(format_args!(
                    "  smallest failing input: {}",
                    serde_json::to_string(input)?
                ))?;
            }
        }
        Ok(())
    }
}
