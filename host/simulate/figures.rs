//! The statistics of a replay, for any grouping of its tasks.

use std::time::Duration;

use serde::Serialize;

use super::Replay;

/// What a group of tasks went through in one replay.
///
/// A wait lasts from a task's arrival to its first start, so one that never started has none.
/// Its time to finish lasts from its arrival to its success, retries included.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// How many tasks arrived.
    pub tasks: usize,
    /// The median wait in seconds, by nearest rank.
    pub wait_p50_s: Option<f64>,
    /// The 99th percentile.
    pub wait_p99_s: Option<f64>,
    /// The longest wait.
    pub wait_max_s: Option<f64>,
    /// How many succeeded.
    pub done: usize,
    /// How many were parked.
    pub parked: usize,
    /// The seconds that they spent on workers, failed executions included.
    pub run_s: f64,
    /// The median time to finish, in seconds.
    pub finish_p50_s: Option<f64>,
    /// The 99th percentile.
    pub finish_p99_s: Option<f64>,
    /// How many executions started, failed ones included.
    pub executions: usize,
    /// What those cost together.
    pub cost: u64,
}

#[derive(Clone, Default)]
struct Tally {
    tasks: usize,
    waits: Vec<Duration>,
    finishes: Vec<Duration>,
    parked: usize,
    run: Duration,
    executions: usize,
    cost: u64,
}

/// The figures of `groups` groups, given each task's group.
pub(super) fn by_group(replay: &Replay, group_of: &[usize], groups: usize) -> Vec<Figures> {
    let mut tallies = vec![Tally::default(); groups];
    for (task, group) in group_of.iter().enumerate() {
        tallies[*group].tasks += 1;
        tallies[*group].parked += usize::from(replay.parked.contains_key(&task));
    }
    let mut arrived_at = vec![Duration::ZERO; group_of.len()];
    for execution in &replay.executions {
        let tally = &mut tallies[group_of[execution.task]];
        tally.run += execution.finished_at - execution.started_at;
        tally.executions += 1;
        tally.cost = tally.cost.saturating_add(execution.cost);
        if execution.attempt == 1 {
            arrived_at[execution.task] = execution.ready_at;
            tally.waits.push(execution.started_at - execution.ready_at);
        }
        if !execution.failed {
            tally
                .finishes
                .push(execution.finished_at - arrived_at[execution.task]);
        }
    }
    tallies.into_iter().map(Tally::into_figures).collect()
}

impl Tally {
    fn into_figures(mut self) -> Figures {
        self.waits.sort_unstable();
        self.finishes.sort_unstable();
        Figures {
            tasks: self.tasks,
            wait_p50_s: nearest_rank(&self.waits, 50),
            wait_p99_s: nearest_rank(&self.waits, 99),
            wait_max_s: nearest_rank(&self.waits, 100),
            done: self.finishes.len(),
            parked: self.parked,
            run_s: self.run.as_secs_f64(),
            finish_p50_s: nearest_rank(&self.finishes, 50),
            finish_p99_s: nearest_rank(&self.finishes, 99),
            executions: self.executions,
            cost: self.cost,
        }
    }
}

fn nearest_rank(sorted: &[Duration], percent: usize) -> Option<f64> {
    let rank = (sorted.len() * percent).div_ceil(100);
    Some(sorted[rank.checked_sub(1)?].as_micros() as f64 / 1e6)
}

/// A length of time in the one unit that suits it.
pub(super) fn span(seconds: f64) -> String {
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
