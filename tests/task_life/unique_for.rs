//! `unique_for` keeps a key taken after its task has ended.

use std::time::Duration;

use turnwise::{Failure, NewTask, OnDuplicate, Selection, TaskState};

use super::seconds;
use crate::support::harness::{Harness, job};

fn digest() -> NewTask {
    job("a").unique_key("digest").unique_for(seconds(600))
}

#[tokio::test]
async fn the_key_is_taken_until_the_time_is_up_even_without_retention() {
    let harness = Harness::with(|builder| builder.retention(Duration::ZERO)).await;
    let first = harness.enqueue(&digest()).await.unwrap();
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();

    harness.advance(599).await;
    harness.upkeep().await.unwrap();
    for twin in [digest(), digest().on_duplicate(OnDuplicate::Replace)] {
        let enqueued = harness.enqueue_all_detailed(&[twin]).await.unwrap()[0];
        assert_eq!(
            (enqueued.id, enqueued.duplicate, enqueued.replaced),
            (first, true, false)
        );
    }
    assert_eq!(harness.rows_in("tasks").await, 0);

    harness.advance(1).await;
    let again = harness.fill(digest(), 2).await;
    assert_eq!(again, [harness.take_one().await.id; 2]);
}

#[tokio::test]
async fn a_live_task_keeps_its_key_past_the_time_and_upkeep_removes_the_others() {
    let harness = Harness::new().await;
    let tasks = [digest().unique_key("ended"), digest()];
    let ids = harness.enqueue_all(&tasks).await.unwrap();
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    assert_eq!(harness.rows_in("unique_keys").await, 2);

    harness.advance(600).await;
    harness.upkeep().await.unwrap();
    assert_eq!(harness.rows_in("unique_keys").await, 1);
    assert_eq!(harness.enqueue(&digest()).await.unwrap(), ids[1]);
}

#[tokio::test]
async fn a_parked_task_keeps_its_key_and_can_be_redriven() {
    let harness = Harness::new().await;
    let parked = harness
        .failed(digest(), Failure::new("no").permanent())
        .await;
    assert_eq!(harness.enqueue(&digest()).await.unwrap(), parked.id);

    let redriven = harness.redrive(&Selection::all()).await.unwrap();
    assert_eq!(redriven[0].state, TaskState::Ready);
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    assert_eq!(harness.enqueue(&digest()).await.unwrap(), parked.id);
}
