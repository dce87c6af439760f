//! What the replays of one workload come to, tenant by tenant.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::figures::{self, Figures, span};
use super::{Arrival, Replay, report};

/// One workload under several policies, from [`Simulation::compare`](super::Simulation::compare).
#[derive(Debug, Clone)]
pub struct Comparison {
    pub(super) workers: u32,
    pub(super) tenants: Vec<String>,
    /// For each task of the workload, its place in `tenants`.
    pub(super) tenant_of: Vec<usize>,
    pub(super) runs: Vec<PolicyRun>,
}

/// One policy's part of a [`Comparison`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PolicyRun {
    /// What tables and charts call the policy.
    pub label: String,
    /// Everything that happened.
    pub replay: Replay,
    /// The figures of all tasks together.
    pub overall: Figures,
    /// Each tenant's figures, in the order of [`Comparison::tenants`].
    pub by_tenant: Vec<Figures>,
    is_governed: bool,
}

impl Comparison {
    /// The headings of [`rows`](Self::rows). A later release may add to them.
    #[doc(hidden)]
    pub const HEADINGS: &'static [&'static str] = &[
        "Key",
        "Policy",
        "Tasks",
        "Wait p50",
        "Wait p99",
        "Wait max",
        "Done",
        "Parked",
        "Finish p50",
        "Finish p99",
        "Runs",
        "Cost",
    ];

    /// The workload's fairness keys, those with the most tasks first.
    pub fn tenants(&self) -> &[String] {
        &self.tenants
    }

    /// A run for each policy, in the order that they were given.
    pub fn runs(&self) -> &[PolicyRun] {
        &self.runs
    }

    /// What makes the figures mean less than they seem to: faults, the watchdog, and tasks that were held.
    pub fn warnings(&self) -> Vec<String> {
        self.runs.iter().flat_map(PolicyRun::warnings).collect()
    }

    /// A table for people, with a row per policy: for all tasks, then for each of the first `tenants`.
    #[doc(hidden)]
    pub fn rows(&self, tenants: usize) -> Vec<Vec<String>> {
        let row = |key: &str, run: &PolicyRun, figures: &Figures| {
            let wait = |seconds: Option<f64>| seconds.map_or("-".to_owned(), span);
            vec![
                key.to_owned(),
                run.label.clone(),
                figures.tasks.to_string(),
                wait(figures.wait_p50_s),
                wait(figures.wait_p99_s),
                wait(figures.wait_max_s),
                figures.done.to_string(),
                figures.parked.to_string(),
                wait(figures.finish_p50_s),
                wait(figures.finish_p99_s),
                figures.executions.to_string(),
                figures.cost.to_string(),
            ]
        };
        let runs = || self.runs.iter();
        let mut rows: Vec<_> = runs().map(|run| row("(all)", run, &run.overall)).collect();
        for (place, key) in self.tenants.iter().enumerate().take(tenants) {
            rows.extend(runs().map(|run| row(key, run, &run.by_tenant[place])));
        }
        rows
    }

    /// A page with charts and figures, titled for `workload`. It has no script and fetches nothing.
    pub fn html(&self, workload: &str) -> String {
        report::page(workload, self).into_string()
    }

    pub(super) fn new(workload: &[Arrival], workers: u32) -> Self {
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for arrival in workload {
            *counts.entry(arrival.class()).or_default() += 1;
        }
        let mut tenants: Vec<&str> = counts.keys().copied().collect();
        tenants.sort_by_cached_key(|tenant| (Reverse(counts[tenant]), *tenant));
        let places: HashMap<&str, usize> = tenants.iter().copied().zip(0..).collect();
        Self {
            workers,
            tenants: tenants.into_iter().map(String::from).collect(),
            tenant_of: workload.iter().map(|task| places[task.class()]).collect(),
            runs: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, label: String, replay: Replay, is_governed: bool) {
        let by_tenant = figures::by_group(&replay, &self.tenant_of, self.tenants.len());
        let overall = figures::by_group(&replay, &vec![0; self.tenant_of.len()], 1).remove(0);
        self.runs.push(PolicyRun {
            label,
            replay,
            overall,
            by_tenant,
            is_governed,
        });
    }
}

impl PolicyRun {
    fn warnings(&self) -> Vec<String> {
        let (label, replay) = (&self.label, &self.replay);
        let mut warnings = Vec::new();
        for (policy, faults) in [
            ("the policy", &replay.fairness_faults),
            ("the retry policy", &replay.retry_faults),
        ] {
            let Some(first) = faults.first() else {
                continue;
            };
            let decisions = match faults.len() {
                count @ Replay::MAX_FAULTS.. => format!("{count} decisions and all that followed"),
                count => format!("{count} of its decisions"),
            };
            warnings.push(format!(
                "{label}: {policy} faulted, so the built-in made {decisions}. First fault: {first}"
            ));
        }
        if let Some(first) = replay.governor_faults.first() {
            let count = replay.governor_faults.len();
            warnings.push(format!("{label}: a governor faulted, so {count} ticks changed nothing. First fault: {first}"));
        }
        if let Some((key, cause)) = replay.starved.first_key_value() {
            let count = replay.starved.len();
            warnings.push(format!(
                "{label}: the watchdog started tasks of {count} keys that had no start for max_stall, such as {key}: {cause}"
            ));
        }
        let held = self.overall.tasks - self.overall.done - self.overall.parked;
        if held > 0 {
            let holder = if self.is_governed {
                "a pause or a governor"
            } else {
                "a pause"
            };
            warnings.push(format!("{label}: {holder} held {held} tasks to the end"));
        }
        warnings
    }
}
