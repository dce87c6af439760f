//! `turnwise simulate`

mod choices;
pub mod record;
mod workload;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use turnwise::policy::{Builtin, Policy, Sandbox};
use turnwise::simulate::{Comparison, Figures, Outage, Setup, Simulation};
use turnwise::{
    DEFAULT_CLASS, DEFAULT_QUEUE, DeploymentSetting, KeyCase, PolicySlot, parse_duration,
};

use super::exit::bad_input;
use super::input::Alias;
use super::output::{self, Output};
use super::policy::file::PolicyFile;
use super::values::Maybe;
use super::{Globals, apply, values};
use choices::{Choice, Choices};

#[derive(clap::Args)]
pub struct Args {
    /// CSV or JSON Lines with at_s, run_s and fairness_key; - for standard input
    workload: PathBuf,
    /// Take a field from a column of another name, such as at_s=submit_time; repeat it for others
    #[arg(long = "column", value_name = "FIELD=NAME", value_parser = workload::alias)]
    columns: Vec<Alias>,
    #[command(flatten)]
    choices: Choices,
    /// How many tasks can run at once
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    workers: u32,
    /// The retry policy, for rows with failures
    #[arg(long, value_name = "POLICY", default_value = Builtin::RetryWindow.name())]
    retry: String,
    /// The retry policy's config
    #[arg(long, value_name = "JSON")]
    retry_config: Option<String>,
    /// Executions fail meanwhile, as in key=acme@1m..6m or type=email@0s..1h, from the first arrival
    #[arg(long = "outage", value_name = "OUTAGE", value_parser = outage)]
    outages: Vec<Outage>,
    /// How long a key may go without a start before the watchdog steps in [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    max_stall: Option<Duration>,
    /// Take the keys' settings, and the limits on the queue and its types, from a file written for `apply`
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// fold, or exact if case tells keys apart [default: as in the file of --keys, or fold]
    #[arg(long, value_name = "CASE")]
    key_case: Option<KeyCase>,
    /// The queue that policies see, and whose key settings apply
    #[arg(long, default_value = DEFAULT_QUEUE)]
    queue: String,
    /// Also write a report with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How many keys the table shows, those with the most tasks first; --json shows all
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
}

pub async fn run(args: Args, globals: &Globals) -> Result<()> {
    let sandbox = globals.engine.sandbox.build()?;
    let setups = setups(&sandbox, &args.choices.0).await?;
    let (_, retry) = load(&sandbox, &args.retry, args.retry_config.as_deref()).await?;
    let mut simulation = Simulation::new(&sandbox)
        .workers(args.workers)
        .queue(&args.queue)
        .retry(retry);
    let (mut key_case, mut max_stall) = (args.key_case, args.max_stall);
    if let Some(path) = &args.keys {
        let file = apply::read_file(path).with_context(|| path.display().to_string())?;
        key_case = key_case.or(file.settings.iter().find_map(DeploymentSetting::key_case));
        max_stall = max_stall.or(file.settings.iter().find_map(|setting| match setting {
            DeploymentSetting::MaxStall(max_stall) => Some(*max_stall),
            _ => None,
        }));
        simulation = file.keys.into_iter().fold(simulation, Simulation::key);
        simulation = file.limits.into_iter().fold(simulation, Simulation::limit);
    }
    let simulation = args
        .outages
        .into_iter()
        .fold(simulation, Simulation::outage);
    let simulation = simulation
        .key_case(key_case.unwrap_or_default())
        .maybe(max_stall, Simulation::max_stall);
    let arrivals = workload::open(&args.workload, &args.columns)?;

    let comparison = simulation.compare_setups(&setups, &arrivals).await?;
    for warning in comparison.warnings() {
        tracing::warn!("{}", output::printable(&warning));
    }
    if let Some(path) = &args.html {
        let name = args.workload.file_name().filter(|name| *name != "-");
        let title = name.unwrap_or("a workload".as_ref());
        fs::write(path, comparison.html(&title.to_string_lossy()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    print(&comparison, args.top, globals.output)
}

async fn setups(sandbox: &Sandbox, choices: &[Choice]) -> Result<Vec<Setup>> {
    let (mut names, mut loaded) = (Vec::new(), Vec::new());
    for Choice {
        fairness,
        governors,
    } in choices
    {
        let (mut name, policy) =
            load(sandbox, &fairness.policy, fairness.config.as_deref()).await?;
        match policy.interface().slot() {
            PolicySlot::Retry => {
                return Err(bad_input(format!(
                    "{name} is a retry policy; give it with --retry"
                )));
            }
            PolicySlot::Governor => {
                return Err(bad_input(format!(
                    "{name} is a governor; give it with --governor"
                )));
            }
            _ => {}
        }
        let mut beside = Vec::new();
        for governor in governors {
            let (governor_name, governor) =
                load(sandbox, &governor.policy, governor.config.as_deref()).await?;
            name = format!("{name} + {governor_name}");
            beside.push(governor);
        }
        names.push(name);
        loaded.push((policy, beside));
    }
    let setup = |(label, (policy, governors)): (_, (_, Vec<_>))| {
        governors
            .into_iter()
            .fold(Setup::new(label, policy), Setup::governor)
    };
    Ok(labels(names, choices)
        .into_iter()
        .zip(loaded)
        .map(setup)
        .collect())
}

fn outage(text: &str) -> Result<Outage, String> {
    let form = "expected key=NAME@FROM..TO or type=NAME@FROM..TO, as in key=acme@1m..6m";
    let (victim, times) = text.rsplit_once('@').ok_or(form)?;
    let (from, to) = times.split_once("..").ok_or(form)?;
    let time = |text| parse_duration("outage", text).map_err(|invalid| invalid.to_string());
    let during = time(from)?..time(to)?;
    match victim.split_once('=') {
        _ if during.is_empty() => Err("an outage must end after it begins".into()),
        Some(("key", key)) => Ok(Outage::of_key(key, during)),
        Some(("type", task_type)) => Ok(Outage::of_type(task_type, during)),
        _ => Err(form.into()),
    }
}

async fn load(sandbox: &Sandbox, policy: &str, config: Option<&str>) -> Result<(String, Policy)> {
    let PolicyFile { name, wasm } = PolicyFile::read(policy, sandbox.limits())?;
    let component = sandbox.compile(&wasm).with_context(|| name.clone())?;
    let policy = component.configure(config.unwrap_or("{}")).await;
    Ok((name.clone(), policy.context(name)?))
}

/// Each policy's name, with its config and then its number where that is needed to tell them apart.
fn labels(names: Vec<String>, choices: &[Choice]) -> Vec<String> {
    let mut labels = names;
    let configs = choices.iter().map(|choice| {
        let all = [&choice.fairness].into_iter().chain(&choice.governors);
        all.filter_map(|named| named.config.clone())
            .reduce(|all, next| format!("{all} {next}"))
    });
    let numbers = (1..=labels.len()).map(|number| Some(format!("#{number}")));
    for suffixes in [configs.collect::<Vec<_>>(), numbers.collect()] {
        let before = labels.clone();
        for (label, suffix) in labels.iter_mut().zip(suffixes) {
            let is_shared = before.iter().filter(|other| *other == label).count() > 1;
            if let Some(suffix) = suffix.filter(|_| is_shared) {
                *label = format!("{label} {suffix}");
            }
        }
    }
    labels
}

fn print(comparison: &Comparison, top: usize, output: Output) -> Result<()> {
    #[derive(Serialize)]
    struct Line<'a> {
        policy: &'a str,
        fairness_key: Option<&'a str>,
        #[serde(flatten)]
        figures: &'a Figures,
        policy_faults: usize,
    }

    if !output.json {
        for verdict in comparison.verdicts() {
            output.text(verdict)?;
            output.text("")?;
        }
        let headings = Comparison::HEADINGS
            .iter()
            .map(|heading| heading.to_uppercase());
        output.grid(headings, comparison.rows(top))?;
        return match comparison.tenants().len().saturating_sub(top) {
            0 => Ok(()),
            more => output.text(format_args!("{more} more keys: see --top or --json.")),
        };
    }
    for run in comparison.runs() {
        for (key, figures) in comparison.tenants().iter().zip(&run.by_tenant) {
            output::json_line(&Line {
                policy: &run.label,
                fairness_key: Some(key.as_str()).filter(|key| *key != DEFAULT_CLASS),
                figures,
                policy_faults: run.replay.fairness_faults.len()
                    + run.replay.retry_faults.len()
                    + run.replay.governor_faults.len(),
            })?;
        }
    }
    Ok(())
}
