//! `turnwise policy check`: tries a policy on generated inputs, under production limits.

mod starvation;
mod trial;

use anyhow::{Result, bail};
use serde::Serialize;
use turnwise::policy::{Component, Interface};

use super::inputs::Attributes;
use super::subject::SubjectArgs;
use crate::cli::exit::bad_input;
use crate::cli::output::{self, Output};
use trial::{Depth, Findings, Trial};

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
    memory_limit: usize,
    starved: Vec<String>,
    warnings: Vec<String>,
}

/// The quick form, for commands to call before they bind a policy.
pub async fn quick(component: &Component, config: &str) -> Result<()> {
    let trial = Trial::start(component, config).await?;
    match trial
        .run(Depth::Quick, &Attributes::default(), 0)
        .await
        .faults
        .first()
    {
        None => Ok(()),
        Some(fault) => Err(bad_input(format!(
            "{fault}; `turnwise policy check` shows the input"
        ))),
    }
}

pub async fn run(args: Args, output: Output) -> Result<()> {
    let subject = args.subject.load().await?;
    let trial = Trial::start(&subject.component, &subject.config).await?;
    let mut findings = trial.run(Depth::Full, &subject.attributes, args.seed).await;
    let mut starved = Vec::new();
    if findings.faults.is_empty() {
        match starvation::starved(&subject.policy, &subject.attributes, args.seed).await {
            Ok(keys) => starved = keys,
            Err(fault) => findings.faults.push(trial.shrink(*fault).await),
        }
    }
    let report = Report {
        policy: subject.name,
        digest: subject.component.digest().into(),
        interface: subject.component.interface(),
        warnings: warnings(&findings, &starved, subject.memory_limit),
        findings,
        memory_limit: subject.memory_limit,
        starved,
    };
    report.print(output)?;
    if !report.findings.faults.is_empty() || args.strict && !report.warnings.is_empty() {
        bail!("{} failed its check", report.policy);
    }
    output.text("passed")
}

fn warnings(findings: &Findings, starved: &[String], memory_limit: usize) -> Vec<String> {
    let mut warnings = Vec::new();
    if !starved.is_empty() {
        warnings.push(format!(
            "starved under a steady backlog: {}",
            starved.join(", ")
        ));
    }
    if findings
        .sizes
        .iter()
        .any(|size| size.fuel > size.fuel_limit / 2)
    {
        warnings.push("a call used over half of its fuel".into());
    }
    if findings
        .sizes
        .iter()
        .any(|size| size.memory_bytes > memory_limit / 2)
    {
        warnings.push("an instance used over half of its memory".into());
    }
    warnings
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
                percent(size.memory_bytes as f64, self.memory_limit as f64),
            ]
        });
        output.grid(
            ["ITEMS", "INPUTS", "FUEL", "OF LIMIT", "MEMORY", "OF LIMIT"],
            rows,
        )?;
        for warning in &self.warnings {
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
