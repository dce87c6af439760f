//! What the replays of one workload come to, tenant by tenant.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;
use turnwise::simulate::{Arrival, Replay};

pub struct Comparison<'a> {
    pub workers: u32,
    /// Those with the most tasks first.
    pub tenants: Vec<&'a str>,
    /// For each task of the workload, its place in `tenants`.
    pub tenant_of: Vec<usize>,
    pub trials: Vec<Trial>,
}

/// One policy's run.
pub struct Trial {
    pub label: String,
    pub replay: Replay,
    pub overall: Figures,
    /// In the order of [`Comparison::tenants`].
    pub by_tenant: Vec<Figures>,
}

/// A wait lasts from a task's arrival to its first start, so one that never started has none.
#[derive(Serialize)]
pub struct Figures {
    pub tasks: usize,
    pub wait_p50_s: Option<f64>,
    pub wait_p99_s: Option<f64>,
    pub wait_max_s: Option<f64>,
    pub done: usize,
    pub parked: usize,
    pub run_s: f64,
}

#[derive(Clone, Default)]
struct Tally {
    tasks: usize,
    waits: Vec<Duration>,
    done: usize,
    parked: usize,
    run: Duration,
}

impl<'a> Comparison<'a> {
    pub fn new(workload: &'a [Arrival], workers: u32) -> Self {
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for arrival in workload {
            *counts.entry(arrival.class()).or_default() += 1;
        }
        let mut tenants: Vec<&str> = counts.keys().copied().collect();
        tenants.sort_by_cached_key(|tenant| (Reverse(counts[tenant]), *tenant));
        let places: HashMap<&str, usize> = tenants.iter().copied().zip(0..).collect();
        Self {
            workers,
            tenants,
            tenant_of: workload.iter().map(|task| places[task.class()]).collect(),
            trials: Vec::new(),
        }
    }

    pub fn add(&mut self, label: String, replay: Replay) {
        let by_tenant = figures(&replay, &self.tenant_of, self.tenants.len());
        let overall = figures(&replay, &vec![0; self.tenant_of.len()], 1).remove(0);
        self.trials.push(Trial {
            label,
            replay,
            overall,
            by_tenant,
        });
    }

    /// The headings of [`Self::rows`].
    pub const HEADINGS: [&'static str; 8] = [
        "Key", "Policy", "Tasks", "Wait p50", "Wait p99", "Wait max", "Done", "Parked",
    ];

    /// A row per policy: for all tasks, then for each of the first `tenants`.
    pub fn rows(&self, tenants: usize) -> Vec<[String; 8]> {
        let row = |key: &str, trial: &Trial, figures: &Figures| {
            let wait = |seconds: Option<f64>| seconds.map_or("-".to_owned(), span);
            [
                key.to_owned(),
                trial.label.clone(),
                figures.tasks.to_string(),
                wait(figures.wait_p50_s),
                wait(figures.wait_p99_s),
                wait(figures.wait_max_s),
                figures.done.to_string(),
                figures.parked.to_string(),
            ]
        };
        let trials = || self.trials.iter();
        let mut rows: Vec<_> = trials().map(|t| row("(all)", t, &t.overall)).collect();
        for (place, key) in self.tenants.iter().enumerate().take(tenants) {
            rows.extend(trials().map(|trial| row(key, trial, &trial.by_tenant[place])));
        }
        rows
    }
}

impl Trial {
    /// What makes its figures mean less than they seem to.
    pub fn warnings(&self) -> Vec<String> {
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
        let held = self.overall.tasks - self.overall.done - self.overall.parked;
        if held > 0 {
            warnings.push(format!("{label}: a pause held {held} tasks to the end"));
        }
        warnings
    }
}

/// The figures of `groups` groups, given each task's group.
fn figures(replay: &Replay, group_of: &[usize], groups: usize) -> Vec<Figures> {
    let mut tallies = vec![Tally::default(); groups];
    for (task, group) in group_of.iter().enumerate() {
        tallies[*group].tasks += 1;
        tallies[*group].parked += usize::from(replay.parked.contains_key(&task));
    }
    for execution in &replay.executions {
        let tally = &mut tallies[group_of[execution.task]];
        tally.run += execution.finished_at - execution.started_at;
        tally.done += usize::from(!execution.failed);
        if execution.attempt == 1 {
            tally.waits.push(execution.started_at - execution.ready_at);
        }
    }
    tallies.into_iter().map(Tally::into_figures).collect()
}

impl Tally {
    fn into_figures(mut self) -> Figures {
        self.waits.sort_unstable();
        let nearest_rank = |percent: usize| {
            let rank = (self.waits.len() * percent).div_ceil(100);
            Some(self.waits[rank.checked_sub(1)?].as_micros() as f64 / 1e6)
        };
        Figures {
            tasks: self.tasks,
            wait_p50_s: nearest_rank(50),
            wait_p99_s: nearest_rank(99),
            wait_max_s: nearest_rank(100),
            done: self.done,
            parked: self.parked,
            run_s: self.run.as_secs_f64(),
        }
    }
}

/// A length of time in the one unit that suits it.
pub fn span(seconds: f64) -> String {
    let (count, unit) = match seconds {
        0.0 => (0.0, "s"),
        ..0.001 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        ..60.0 => (seconds, "s"),
        ..3600.0 => (seconds / 60.0, "m"),
        ..86_400.0 => (seconds / 3600.0, "h"),
        _ => (seconds / 86_400.0, "d"),
    };
    format!("{}{unit}", (count * 10.0).round() / 10.0)
}
