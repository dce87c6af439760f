//! The simulator's own edges.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::simulate::{Arrival, Replay, Simulation};
use turnwise::{Error, KeyChange};

use super::{SANDBOX, load, task};

async fn run(simulation: Simulation, workload: &[Arrival]) -> turnwise::Result<Replay> {
    let policy = load(Builtin::FairShare.wasm(), "{}").await;
    simulation.run(&policy, workload).await
}

fn started(replay: &Replay) -> Vec<usize> {
    replay.executions.iter().map(|start| start.task).collect()
}

#[tokio::test]
async fn rows_may_be_unsorted_and_take_no_time() {
    let workload = [task("a", 9, 0), task("a", 1, 0), task("a", 1, 0)];
    let replay = run(Simulation::new(&SANDBOX), &workload).await.unwrap();
    assert_eq!(started(&replay), [1, 2, 0]);
}

#[tokio::test]
async fn a_pause_holds_only_on_its_own_queue_and_the_run_still_ends() {
    let simulation = Simulation::new(&SANDBOX)
        .queue("mail")
        .key(KeyChange::new("a").queue("mail").paused(true))
        .key(KeyChange::new("b").queue("other").paused(true));
    let replay = run(simulation, &[task("a", 0, 1), task("b", 0, 1)]).await;
    assert_eq!(started(&replay.unwrap()), [1]);
}

#[tokio::test]
async fn a_rate_drains_a_backlog_when_nothing_else_happens() {
    let rate = KeyChange::new("*").rate(Some("3/7s".parse().unwrap()));
    let simulation = Simulation::new(&SANDBOX).key(rate);
    let replay = run(simulation, &vec![task("a", 0, 0); 33]).await.unwrap();
    let last = replay.executions[32].started_at;
    assert!(last.abs_diff(Duration::from_secs(70)) < Duration::from_millis(1));
}

#[tokio::test]
async fn a_class_that_was_idle_for_an_hour_is_forgotten() {
    let by_time = load(Builtin::FairShare.wasm(), r#"{"by": "time"}"#).await;
    for (back_at, expected) in [(3000, [2, 3, 5, 4]), (9000, [2, 3, 4, 5])] {
        // While it is known to be slow, `slow` pays more for its turn than `quick` does.
        let mut workload = vec![task("slow", 0, 100), task("quick", 0, 1)];
        workload.extend(["slow", "quick", "slow", "quick"].map(|key| task(key, back_at, 1)));
        let replay = Simulation::new(&SANDBOX).run(&by_time, &workload).await;
        assert_eq!(started(&replay.unwrap())[2..], expected);
    }
}

#[tokio::test]
async fn broken_policies_are_reported_and_lose_no_task() {
    let trap = r#"{"fault": "trap"}"#;
    let sharing = load(include_bytes!("../guests/broken-sharing.wasm"), trap).await;
    let retry = load(include_bytes!("../guests/broken-retry.wasm"), trap).await;
    let workload = vec![task("a", 0, 1).failures(1); 30];
    let simulation = Simulation::new(&SANDBOX).retry(retry);
    let replay = simulation.run(&sharing, &workload).await.unwrap();
    assert_eq!(replay.executions.len(), 60);
    assert_eq!(replay.fairness_faults.len(), Replay::MAX_FAULTS);
    assert_eq!(replay.retry_faults.len(), Replay::MAX_FAULTS);
}

#[tokio::test]
async fn what_cannot_be_simulated_is_refused() {
    let simulation = Simulation::new(&SANDBOX);
    let bad_key = run(simulation.clone(), &[task("a", 0, 1), task("a\nb", 0, 1)]).await;
    assert!(matches!(bad_key, Err(Error::InvalidTask { index: 1, .. })));

    let centuries = vec![task("a", 0, 3_000_000_000); 3000];
    let error = run(simulation, &centuries).await.unwrap_err();
    assert_eq!(error.to_string(), "workload: must end within 8,000 years");
}
