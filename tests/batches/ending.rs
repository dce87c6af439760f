//! When a batch ends, and what its `then` task gets.

use std::time::Duration;

use serde_json::json;
use turnwise::worker::Worker;
use turnwise::{BatchState, Error, EventKind, Failure, NewTask, OnDuplicate, Payload, Selection};

use super::{assert_batch_refused, counts, member, open, received, then, then_tasks};
use crate::support::harness::{Harness, eventually, job};

#[tokio::test]
async fn then_follows_once_when_the_last_member_is_done_parked_or_cancelled() {
    let harness = Harness::fair().await;
    let batch = open(&harness).await;
    harness.fill(member(batch), 5).await;
    let tasks = harness.take(5).await;
    harness.close_batch(batch).await.unwrap();

    harness.complete(tasks[0].lease()).await.unwrap();
    for task in &tasks[1..3] {
        let failure = Failure::new("no").permanent();
        harness.fail(task.lease(), failure).await.unwrap();
    }
    let only = |index: usize| Selection::all().ids([tasks[index].id]);
    harness.cancel(&only(2)).await.unwrap();
    harness.cancel(&only(3)).await.unwrap();
    harness
        .fail(tasks[4].lease(), Failure::new("later"))
        .await
        .unwrap();
    let unfolded = harness.batch(batch).await.unwrap();
    assert_eq!((counts(&unfolded), unfolded.live()), ([5, 1, 1, 2], 1));
    assert_eq!(harness.end_batches().await.unwrap(), 0);
    assert_eq!(harness.batch(batch).await.unwrap(), unfolded);

    harness.advance(600).await;
    harness.scan().await.unwrap();
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    assert_eq!(harness.end_batches().await.unwrap(), 1);
    let expected = [
        json!({"id": batch, "total": 5, "done": 2, "parked": 1, "cancelled": 2, "was_cancelled": false}),
    ];
    assert_eq!(received(&harness).await, expected);
    let ended = harness.batch(batch).await.unwrap();
    assert_eq!(ended.state, BatchState::Ended);
    assert_eq!(ended.then_id, Some(then_tasks(&harness).await[0].id));

    // A redrive after the end is counted, may still add members, and brings no second `then`.
    harness.redrive(&only(1)).await.unwrap();
    harness
        .enqueue(&member(batch).parent(tasks[1].id))
        .await
        .unwrap();
    for task in harness.take(2).await {
        harness.complete(task.lease()).await.unwrap();
    }
    assert_eq!(harness.end_batches().await.unwrap(), 0);
    assert_eq!(counts(&harness.batch(batch).await.unwrap()), [6, 4, 0, 2]);
    assert_eq!(received(&harness).await, expected);
    let events = harness.events_of(EventKind::BatchEnded).await;
    assert_eq!((events.len(), events[0].task_id), (1, ended.then_id));
}

#[tokio::test]
async fn a_batch_ends_only_once_it_is_closed_even_if_it_is_empty() {
    let harness = Harness::new().await;
    let (drained, empty) = (
        open(&harness).await,
        harness.open_batch(None).await.unwrap().id,
    );
    harness.enqueue(&member(drained)).await.unwrap();
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    assert_eq!(harness.end_batches().await.unwrap(), 0);

    for batch in [drained, empty, empty] {
        assert_eq!(
            harness.close_batch(batch).await.unwrap().state,
            BatchState::Closed
        );
    }
    let _services = harness.start();
    eventually("both have ended", async || {
        let ended = harness.batches(Some(BatchState::Ended), 0, 9).await;
        ended.unwrap().len() == 2
    })
    .await;
    assert_eq!(received(&harness).await.len(), 1);
}

#[tokio::test]
async fn a_closed_batch_takes_only_the_children_of_its_live_members() {
    let harness = Harness::new().await;
    let (batch, other) = (open(&harness).await, open(&harness).await);
    let parked = harness
        .failed(member(batch), Failure::new("no").permanent())
        .await
        .id;
    harness.fill(member(batch), 2).await;
    let done = harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap()
        .id;
    let running = harness.take_one().await;
    let stranger = harness
        .enqueue(&member(other).queue("other"))
        .await
        .unwrap();
    harness.close_batch(batch).await.unwrap();

    assert_batch_refused(harness.enqueue(&member(batch)).await);
    assert_batch_refused(harness.enqueue(&member(other + 1)).await);
    for parent in [parked, done, stranger] {
        assert_batch_refused(harness.enqueue(&member(batch).parent(parent)).await);
    }
    let child = member(batch).parent(running.id);
    let mixed = [job("a"), child.clone(), member(other), member(batch)];
    let refusal = harness.enqueue_all(&mixed).await.unwrap_err();
    assert!(
        matches!(refusal, Error::InvalidTask { index: 3, .. }),
        "{refusal}"
    );
    assert_eq!(harness.rows_in("tasks").await, 3);

    harness.enqueue(&child).await.unwrap();
    harness.complete(running.lease()).await.unwrap();
    assert_eq!(harness.end_batches().await.unwrap(), 0);
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    harness.end_batches().await.unwrap();
    assert_eq!(received(&harness).await[0]["total"], 4);
}

#[tokio::test]
async fn then_is_the_task_that_an_enqueue_would_give_with_the_counts_added() {
    let harness = Harness::new().await;
    let json = |text: &str| Payload::from_json(text).unwrap();
    let task = then()
        .payload(json(r#"{"big": 1e400, "nul": "\u0000'"}"#))
        .metadata(json(r#"{ "n": 1.10, "nul": "\u0000" }"#))
        .fairness_key("ACME\"")
        .fairness_weight(7)
        .flow("User")
        .ordered(true)
        .priority(2)
        .requires(["gpu", "eu"])
        .delay(Duration::new(40 * 86_400 + 1, 500_000))
        .deadline("2099-01-01T00:00:00.25Z".parse().unwrap())
        .timeout(Duration::from_millis(1500))
        .max_attempts(3)
        .unique_key("u")
        .unique_for(Duration::from_secs(60))
        .on_duplicate(OnDuplicate::Replace);
    let batch = harness.open_batch(Some(&task)).await.unwrap().id;
    harness.close_batch(batch).await.unwrap();
    harness.end_batches().await.unwrap();
    let mut followed = then_tasks(&harness).await.remove(0);

    let counts = r#"{"id":1,"total":0,"done":0,"parked":0,"cancelled":0,"was_cancelled":false}"#;
    assert_eq!(
        followed.metadata.as_ref().unwrap().as_json(),
        format!(r#"{{"n": 1.10, "nul": "\u0000","batch":{counts}}}"#)
    );
    let direct = harness.enqueue(&task.queue("direct")).await.unwrap();
    let direct = harness.task(direct).await.unwrap();
    (followed.id, followed.queue) = (direct.id, direct.queue.clone());
    followed.metadata.clone_from(&direct.metadata);
    assert_eq!(followed, direct);
}

#[tokio::test]
async fn a_then_that_cannot_be_enqueued_waits_and_holds_up_no_other() {
    let harness = Harness::new().await;
    let large = then().payload(Payload::new(&"x".repeat(100)).unwrap());
    // More than one step reviews.
    for task in vec![large; 60].iter().chain([&then()]) {
        let batch = harness.open_batch(Some(task)).await.unwrap().id;
        harness.close_batch(batch).await.unwrap();
    }
    harness
        .sql("UPDATE turnwise.deployment SET max_payload_bytes = 50")
        .await;
    assert_eq!(harness.end_batches().await.unwrap(), 1);
    let stuck = harness.batch(1).await.unwrap();
    assert_eq!(stuck.state, BatchState::Closed);
    assert!(stuck.error.unwrap().contains("at most 50 bytes"));

    harness
        .sql("UPDATE turnwise.deployment SET max_payload_bytes = 500")
        .await;
    assert_eq!(harness.end_batches().await.unwrap(), 60);
    assert_eq!(harness.batch(1).await.unwrap().error, None);
    assert_eq!(received(&harness).await.len(), 61);
}

#[tokio::test]
async fn retention_removes_an_ended_batch_unless_a_member_is_parked() {
    let harness = Harness::new().await;
    let mut batches = Vec::new();
    for _ in 0..3 {
        batches.push(open(&harness).await);
    }
    let (unclosed, plain, troubled) = (batches[0], batches[1], batches[2]);
    harness
        .failed(member(troubled), Failure::new("no").permanent())
        .await;
    harness.close_batch(plain).await.unwrap();
    harness.close_batch(troubled).await.unwrap();
    let kept_after = async |seconds| {
        harness.advance(seconds).await;
        harness.end_batches().await.unwrap();
        let kept = harness.batches(None, 0, 9).await.unwrap();
        Vec::from_iter(kept.iter().map(|batch| batch.id))
    };
    assert_eq!(kept_after(0).await, batches);
    assert_eq!(kept_after(86_399).await, batches);
    assert_eq!(kept_after(1).await, [unclosed, troubled]);
    assert!(matches!(
        harness.batch(plain).await,
        Err(Error::BatchNotFound(_))
    ));

    harness.cancel_batch(troubled).await.unwrap();
    assert_eq!(kept_after(0).await, [unclosed]);
    assert_eq!(harness.rows_in("batch_notes").await, 0);
}

#[tokio::test]
async fn a_manual_clock_drains_a_batch_and_its_then() {
    let harness = Harness::new().await;
    let batch = harness
        .open_batch(Some(&NewTask::new("then")))
        .await
        .unwrap()
        .id;
    harness.fill(member(batch), 2).await;
    harness.close_batch(batch).await.unwrap();
    let worker = Worker::new(&harness).handle_others(|_| async { Ok(()) });
    let drained = harness.clock.drain(&worker, Duration::from_secs(1)).await;
    assert_eq!(drained.unwrap().completed, 3);
}
