//! `max_attempts` and `timeout`, on top of the retry policy.

use turnwise::{Failure, Selection, TaskState};

use super::seconds;
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn the_last_attempt_parks_whether_it_fails_or_expires() {
    let harness = Harness::new().await;
    let task = job("a").max_attempts(2);
    let first = harness.failed(task, Failure::new("no").kind("busy")).await;
    assert_eq!(first.state, TaskState::RetryWait);
    assert_eq!(first.error_kind.as_deref(), Some("busy"));

    harness.advance(60).await;
    harness.scan().await.unwrap();
    harness.take_one().await;
    harness.advance(60).await;
    harness.scan().await.unwrap();
    let parked = harness.task(first.id).await.unwrap();
    assert_eq!(parked.reason.unwrap(), "parked: max_attempts reached");
    assert_eq!(parked.error_kind.unwrap(), "lease-expired");

    harness.redrive(&Selection::all()).await.unwrap();
    let lease = harness.take_one().await.lease();
    let again = harness.fail(lease, Failure::new("no")).await.unwrap();
    assert_eq!(
        (again.state, again.error_kind),
        (TaskState::RetryWait, None)
    );

    let only = harness.failed(job("b").max_attempts(1), Failure::new("no"));
    assert_eq!(only.await.state, TaskState::Parked);
}

#[tokio::test]
async fn no_heartbeat_takes_a_lease_past_the_timeout() {
    let harness = Harness::new().await;
    let id = harness
        .enqueue(&job("a").timeout(seconds(45)))
        .await
        .unwrap();
    let (lease, claimed_at) = (
        harness.take_one().await.lease(),
        harness.now().await.unwrap(),
    );

    harness.advance(25).await;
    for length in [None, Some(seconds(3600))] {
        let extended = harness.heartbeat(lease, length).await.unwrap();
        assert_eq!(extended.lease_expires_at, Some(claimed_at + seconds(45)));
    }
    harness.advance(19).await;
    harness.scan().await.unwrap();
    assert_eq!(harness.task(id).await.unwrap().state, TaskState::Leased);

    harness.advance(1).await;
    harness.scan().await.unwrap();
    let task = harness.task(id).await.unwrap();
    assert_eq!(task.state, TaskState::RetryWait);
    assert_eq!(task.last_error.unwrap(), "timed out after 45s");
    assert_eq!(task.error_kind.unwrap(), "timed-out");
}

#[tokio::test]
async fn a_lease_that_runs_out_before_the_timeout_is_no_timeout() {
    let harness = Harness::new().await;
    let id = harness
        .enqueue(&job("a").timeout(seconds(45)))
        .await
        .unwrap();
    harness.take_one().await;
    harness.advance(60).await;
    harness.scan().await.unwrap();
    let task = harness.task(id).await.unwrap();
    assert_eq!(task.error_kind.unwrap(), "lease-expired");
}

#[tokio::test]
async fn a_first_lease_is_cut_to_the_timeout() {
    let harness = Harness::new().await;
    let tasks = [job("a").timeout(seconds(2)), job("a")];
    let ids = harness.enqueue_all(&tasks).await.unwrap();
    harness.take(2).await;
    harness.advance(2).await;
    harness.scan().await.unwrap();
    let task = async |id| harness.task(id).await.unwrap();
    assert_eq!(task(ids[0]).await.error_kind.unwrap(), "timed-out");
    assert_eq!(task(ids[1]).await.state, TaskState::Leased);
}
