//! A task that kills its worker, and the tasks that were beside it.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::worker::Worker;
use turnwise::{Limits, PolicySource, TaskState};

use super::{Calls, NEVER, reaches};
use crate::support::harness::{Harness, builder, eventually, job};

/// Lets every lease expire, and makes the tasks ready again.
async fn after_a_crash(harness: &Harness) {
    for _expiry_then_retry in 0..2 {
        harness.advance(600).await;
        harness.scan().await.unwrap();
    }
}

/// A task for each key, whose worker has died `crashes` times, of three attempts allowed.
async fn crashed(keys: &[&str], crashes: u32) -> (Harness, Vec<i64>) {
    let policy = PolicySource::from(Builtin::RetryWindow);
    let harness = Harness::using(policy.config(r#"{"max_attempts": 3}"#)).await;
    let tasks: Vec<_> = keys.iter().map(|key| job(key)).collect();
    let ids = harness.enqueue_all(&tasks).await.unwrap();
    for _ in 0..crashes {
        assert_eq!(harness.take(10).await.len(), keys.len());
        after_a_crash(&harness).await;
    }
    (harness, ids)
}

#[tokio::test]
async fn only_the_task_that_kills_its_worker_parks() {
    let (harness, ids) = crashed(&["a", "culprit", "b", "c"], 2).await;
    let start = || Calls::of(Worker::new(&harness).lease(Duration::from_secs(300)));
    let (mut worker, mut calls) = start();
    let mut ends = Vec::new();
    for _ in &ids {
        let call = calls.next().await;
        assert_eq!(harness.rows_in("tasks WHERE state = 'leased'").await, 1);
        let id = call.id();
        if call.context.task().class() == "culprit" {
            worker.running.abort();
            call.context.cancelled().await;
            after_a_crash(&harness).await;
            (worker, calls) = start();
            ends.push((id, TaskState::Parked));
        } else {
            call.succeed();
            ends.push((id, TaskState::Done));
        }
    }
    for (id, state) in ends {
        assert_eq!(reaches(&harness, id, state).await.attempts, 3);
    }
}

#[tokio::test]
async fn other_tasks_go_past_the_suspects_if_the_workers_own_check_lets_them() {
    let (harness, _) = crashed(&["a", "b"], 2).await;
    let worker = Worker::new(&harness).shutdown_grace(NEVER);
    let worker = worker.eligible(|task| async move { task.class() != "refused" });
    let (_worker, mut calls) = Calls::of(worker);
    let _suspect = calls.next().await;

    let tasks = [job("refused"), job("fresh")];
    let fresh = harness.enqueue_all(&tasks).await.unwrap()[1];

    assert_eq!(calls.next().await.id(), fresh);
    assert_eq!(harness.rows_in("tasks WHERE state = 'leased'").await, 2);
}

#[tokio::test]
async fn claims_that_overlap_bring_one_suspect_between_them() {
    let (harness, _) = crashed(&["a", "b", "c", "d"], 2).await;
    // The first claim comes back full, so the next two go together.
    harness.fill(job("urgent").priority(0), 2).await;
    let mut limits = Limits::default();
    limits.claim_tasks = 2;
    let engine = builder(harness.schema()).await.limits(limits).build();
    let (_worker, mut calls) = Calls::of(Worker::new(&engine.await.unwrap()));
    let _running = [calls.next().await, calls.next().await, calls.next().await];

    let last = harness.enqueue_all(&[job("last")]).await.unwrap()[0];

    let call = calls.next().await;
    assert_eq!(call.id(), last);
    let leased = async || harness.rows_in("tasks WHERE state = 'leased'").await == 4;
    eventually("the other suspects are released", leased).await;
}

#[tokio::test]
async fn after_one_crash_tasks_still_run_side_by_side() {
    let (harness, _) = crashed(&["a", "b"], 1).await;
    let (_worker, mut calls) = Calls::of(Worker::new(&harness));
    let _both = [calls.next().await, calls.next().await];
}
