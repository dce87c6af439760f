//! Four processes that claim at once.

use std::iter::repeat_with;
use std::thread;

use serde_json::Value;

use crate::support::cli::{Cli, ids};

const PROCESSES: usize = 4;

/// Runs `worker` on four threads, each of which keeps one process going, and pools their tasks.
fn at_once(worker: impl Fn() -> Vec<Value> + Sync) -> Vec<Value> {
    thread::scope(|scope| {
        let workers = [(); PROCESSES].map(|()| scope.spawn(&worker));
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    })
}

#[test]
fn no_task_is_shared() {
    for policy in ["php-compat", "fair-share"] {
        let cli = Cli::migrated();
        cli.ok(&format!("policy use {policy}"));
        let enqueued = [cli.enqueue("a", 500), cli.enqueue("b", 300)].concat();
        let claims = || repeat_with(|| cli.ok("claim --max 50 --lease 1h"));
        let tasks = at_once(|| {
            claims()
                .take_while(|tasks| !tasks.is_empty())
                .flatten()
                .collect()
        });
        let mut claimed = ids(&tasks);
        claimed.sort_unstable();
        assert_eq!(claimed, enqueued, "{policy}");
    }
}

fn shares_are_within_two_tasks_of(weights: &[usize]) {
    for (size, claims_each) in [(1, 4), (7, 3), (100, 3)] {
        let total = size * claims_each * PROCESSES;
        let cli = Cli::migrated();
        cli.ok("policy use fair-share");
        let rows = weights
            .iter()
            .map(|weight| format!("w{weight},{weight}\n").repeat(total));
        let file = format!("fairness_key,fairness_weight\n{}", rows.collect::<String>());
        cli.feed("enqueue --type job", file).items();

        let claim = format!("claim --max {size} --lease 1h");
        let tasks = at_once(|| (0..claims_each).flat_map(|_| cli.ok(&claim)).collect());
        assert_eq!(tasks.len(), total);
        for &weight in weights {
            let got = tasks
                .iter()
                .filter(|task| task["fairness_weight"] == weight)
                .count();
            let exact = (total * weight) as f64 / weights.iter().sum::<usize>() as f64;
            let error = (got as f64 - exact).abs();
            assert!(
                error <= 2.0,
                "weight {weight} got {got} of {total} in claims of {size}"
            );
        }
    }
}

#[test]
fn weights_of_1_2_and_5_hold() {
    shares_are_within_two_tasks_of(&[1, 2, 5]);
}

#[test]
fn weights_of_1_and_1000_hold() {
    shares_are_within_two_tasks_of(&[1, 1000]);
}
