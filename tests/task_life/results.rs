//! What a worker says of its work: a result, progress, a snooze.

use turnwise::{Completion, Failure, Lease, Outcome, TaskState};

use super::{AWKWARD, json, json_of_size, seconds};
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn each_way_to_complete_keeps_its_own_result_as_given() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 6).await;
    let tasks = harness.take(6).await;
    let results = [AWKWARD, "2", "[3]", r#""4""#].map(json);
    let results = [&results[..], &[json_of_size(1 << 20)]].concat();
    let with = |place: usize| Completion::new().result(results[place].clone());

    for place in [0, 4] {
        let done = harness.complete_with(tasks[place].lease(), with(place));
        assert_eq!(done.await.unwrap().result.as_ref(), results.get(place));
    }
    let mut transaction = harness.begin().await.unwrap();
    let completing = harness.complete_with_in(&mut transaction, tasks[1].lease(), with(1));
    completing.await.unwrap();
    transaction.commit().await.unwrap();
    let batch = [
        (tasks[3].lease(), Outcome::CompleteWith(with(3))),
        (tasks[5].lease(), Outcome::Complete),
        (tasks[2].lease(), Outcome::CompleteWith(with(2))),
    ];
    harness.record(&batch).await.unwrap();

    for (place, task) in tasks.iter().enumerate() {
        let stored = harness.task(task.id).await.unwrap();
        assert_eq!(stored.state, TaskState::Done);
        assert_eq!(stored.result.as_ref(), results.get(place));
    }
    let repeated = harness.complete_with(tasks[0].lease(), with(1)).await;
    assert_eq!(repeated.unwrap().result, Some(json(AWKWARD)));
}

#[tokio::test]
async fn what_is_too_large_is_refused_and_the_lease_stays_live() {
    let harness = Harness::new().await;
    harness.enqueue(&job("a")).await.unwrap();
    let lease = harness.take_one().await.lease();

    let large = Completion::new().result(json_of_size((1 << 20) + 1));
    let refusal = harness.complete_with(lease, large).await.unwrap_err();
    assert!(refusal.to_string().starts_with("result: must be at most"));
    let refusal = harness.heartbeat_with(lease, None, json_of_size(8193));
    let refusal = refusal.await.unwrap_err().to_string();
    assert!(refusal.starts_with("progress: must be at most 8192 bytes"));

    let fitting = harness.heartbeat_with(lease, None, json_of_size(8192));
    fitting.await.unwrap();
    harness.complete(lease).await.unwrap();
}

#[tokio::test]
async fn progress_needs_the_lease_and_reaches_the_next_execution() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let lease = harness.take_one().await.lease();
    let progress = Some(json(AWKWARD));

    let told = harness.heartbeat_with(lease, None, json(AWKWARD)).await;
    assert_eq!(told.unwrap().progress, progress);
    let stranger = Lease::new(id, uuid::Uuid::nil());
    let refusal = harness.heartbeat_with(stranger, None, json("1")).await;
    assert_eq!(refusal.unwrap_err().code(), "lease_lost");
    let plain = harness.heartbeat(lease, None).await.unwrap();
    assert_eq!(plain.progress, progress);

    harness.fail(lease, Failure::new("no")).await.unwrap();
    harness.advance(60).await;
    harness.scan().await.unwrap();
    assert_eq!(harness.take_one().await.progress, progress);
}

#[tokio::test]
async fn a_snooze_delays_the_task_and_spends_no_attempt() {
    for harness in [Harness::new().await, Harness::fair().await] {
        harness.enqueue(&job("a").max_attempts(1)).await.unwrap();
        let lease = harness.take_one().await.lease();

        let snoozed = harness.snooze(lease, seconds(60)).await.unwrap();
        assert_eq!((snoozed.state, snoozed.attempts), (TaskState::Ready, 0));
        harness.advance(59).await;
        assert_eq!(harness.snooze(lease, seconds(60)).await.unwrap(), snoozed);
        assert!(harness.take(1).await.is_empty());
        harness.advance(1).await;
        assert_eq!(harness.take_one().await.attempts, 1);
    }
}
