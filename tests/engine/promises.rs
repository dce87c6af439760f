//! Small promises of the manual that no larger scenario touches.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::{Claim, EventKind, Failure, KeyChange, NewTask, TaskState};

use crate::support::harness::{Harness, job, share};

#[tokio::test]
async fn a_lease_that_has_run_out_counts_until_the_scan_takes_it_back() {
    let harness = Harness::new().await;
    let cap = KeyChange::new("a").max_running(1);
    harness.set_key(&cap).await.unwrap();
    harness.fill(job("a"), 2).await;
    let lease = harness.take_one().await.lease();
    harness.advance(31).await;

    assert_eq!(harness.take(1).await, []);
    assert_eq!(
        harness.complete(lease).await.unwrap().state,
        TaskState::Done
    );
}

#[tokio::test]
async fn a_keys_own_setting_wins_then_a_queues_and_each_queue_counts_by_itself() {
    let harness = Harness::new().await;
    for change in [
        KeyChange::new("*").max_running(1),
        KeyChange::new("*").queue("x").max_running(2),
        KeyChange::new("own").max_running(3),
        KeyChange::new("own").queue("y").max_running(4),
    ] {
        harness.set_key(&change).await.unwrap();
    }
    for (queue, caps) in [("x", [2, 3]), ("y", [1, 4]), ("z", [1, 3])] {
        let keys = ["other", "own"];
        for key in keys {
            harness.fill(job(key).queue(queue), 5).await;
        }
        let started = harness.claim(&Claim::new(queue).max(10)).await.unwrap();
        assert_eq!(keys.map(|key| share(&started, key)), caps, "{queue}");
    }
}

#[tokio::test]
async fn a_rate_holds_one_periods_tasks() {
    let harness = Harness::new().await;
    for (key, rate) in [("hourly", "600/h"), ("steady", "1/6s")] {
        let change = KeyChange::new(key).rate(rate.parse().ok());
        harness.set_key(&change).await.unwrap();
        harness.fill(job(key), 601).await;
    }
    let started = harness.take(1000).await;
    assert_eq!(
        [share(&started, "hourly"), share(&started, "steady")],
        [600, 1]
    );
}

#[tokio::test]
async fn php_compat_ignores_weights_when_tasks_are_claimed_one_at_a_time() {
    let harness = Harness::new().await;
    let pair = [job("heavy").fairness_weight(3), job("light")];
    let tasks = Vec::from_iter(pair.into_iter().cycle().take(80));
    harness.enqueue_all(&tasks).await.unwrap();
    let mut started = Vec::new();
    for _ in 0..40 {
        started.push(harness.take_one().await);
    }
    assert_eq!(share(&started, "heavy"), 20);
}

#[tokio::test]
async fn without_retention_a_completed_task_leaves_no_event_and_is_nobodys_parent() {
    let harness = Harness::with(|builder| builder.retention(Duration::ZERO)).await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let lease = harness.take_one().await.lease();
    harness.complete(lease).await.unwrap();

    assert_eq!(harness.events(0, 10).await.unwrap(), []);
    let refusal = harness.enqueue(&NewTask::new("child").parent(id)).await;
    assert!(refusal.unwrap_err().to_string().starts_with("parent: "));
}

#[tokio::test]
async fn a_permanent_failure_gives_its_reason_and_a_new_policy_its_event() {
    let harness = Harness::using(Builtin::FairShare).await;
    let parked = harness
        .failed(job("a"), Failure::new("no").permanent())
        .await;
    assert_eq!(parked.reason.as_deref(), Some("parked: permanent failure"));
    assert_eq!(harness.events_of(EventKind::PolicyChanged).await.len(), 1);
}
