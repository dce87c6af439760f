//! `on_duplicate: replace`: no edit is lost, twins never overlap, and nobody waits for a lock.

use futures_util::future::join_all;
use turnwise::{Failure, NewTask, OnDuplicate, Selection, Task, TaskState};

use super::{json, seconds};
use crate::support::harness::{Harness, eventually, ids, job};

fn edit(version: u32) -> NewTask {
    let task = job("a")
        .unique_key("doc")
        .on_duplicate(OnDuplicate::Replace);
    task.payload(json(&version.to_string()))
}

fn version(task: &Task) -> u32 {
    task.payload.parse().unwrap()
}

/// Version 1 is running, and version 2 waits behind it.
async fn running_and_waiting(harness: &Harness) -> (Task, i64) {
    harness.enqueue(&edit(1)).await.unwrap();
    let running = harness.take_one().await;
    (running, harness.enqueue(&edit(2)).await.unwrap())
}

#[tokio::test]
async fn a_waiting_twin_takes_the_payload_the_metadata_and_the_times() {
    for harness in [Harness::new().await, Harness::fair().await] {
        let first = edit(1).delay(seconds(600)).expires_in(seconds(900));
        let id = harness.enqueue(&first).await.unwrap();
        assert!(harness.take(1).await.is_empty());

        let second = edit(2).delay(seconds(10)).metadata(json("{}"));
        let enqueued = harness.enqueue_all_detailed(&[second]).await.unwrap()[0];
        assert_eq!(
            (enqueued.id, enqueued.duplicate, enqueued.replaced),
            (id, true, true)
        );
        assert!(harness.take(1).await.is_empty());
        harness.advance(10).await;
        let task = harness.take_one().await;
        assert_eq!((task.id, version(&task)), (id, 2));
        assert_eq!((task.metadata, task.deadline), (Some(json("{}")), None));
    }
}

#[tokio::test]
async fn a_twin_that_is_due_keeps_its_place_and_the_last_edit_of_a_batch_wins() {
    let harness = Harness::new().await;
    let kept = edit(3).on_duplicate(OnDuplicate::Keep);
    let enqueued = harness
        .enqueue_all(&[edit(1), edit(2), kept])
        .await
        .unwrap();
    assert_eq!(enqueued, [enqueued[0]; 3]);
    assert_eq!(version(&harness.task(enqueued[0]).await.unwrap()), 2);
    harness.advance(1).await;
    let later = harness.enqueue(&job("a")).await.unwrap();
    harness.advance(1).await;
    harness.enqueue(&edit(4)).await.unwrap();
    assert_eq!(ids(&harness.take(9).await), [enqueued[0], later]);
}

#[tokio::test]
async fn a_twin_that_waits_for_a_retry_starts_before_neither_time() {
    let harness = Harness::new().await;
    let failed = harness.failed(edit(1), Failure::new("no")).await;
    let id = harness.enqueue(&edit(2).delay(seconds(600))).await.unwrap();
    assert_eq!(id, failed.id);
    harness.advance(599).await;
    harness.scan().await.unwrap();
    assert!(harness.take(1).await.is_empty());
    harness.advance(1).await;
    assert_eq!(version(&harness.take_one().await), 2);
}

#[tokio::test]
async fn an_edit_inherits_neither_the_progress_nor_the_spent_retry_window() {
    let harness = Harness::new().await;
    harness.enqueue(&edit(1)).await.unwrap();
    let lease = harness.take_one().await.lease();
    harness
        .heartbeat_with(lease, None, json("500"))
        .await
        .unwrap();
    harness.fail(lease, Failure::new("no")).await.unwrap();
    harness.advance(30 * 24 * 3600).await;

    harness.enqueue(&edit(2)).await.unwrap();
    harness.scan().await.unwrap();
    let task = harness.take_one().await;
    assert_eq!((version(&task), task.progress), (2, None));
}

#[tokio::test]
async fn a_cancel_outlasts_a_deadlock_with_a_handler_that_replaces_a_twin() {
    let harness = Harness::new().await;
    harness.enqueue(&job("a")).await.unwrap();
    let running = harness.take_one().await;
    let twin = harness.enqueue(&edit(1)).await.unwrap();
    let mut handler = harness.begin().await.unwrap();
    // So that Postgres undoes the cancel, however slow this test is.
    let be_patient = sqlx::query("SET LOCAL deadlock_timeout = '1min'");
    be_patient.execute(&mut *handler).await.unwrap();
    harness.enqueue_in(&mut handler, &edit(2)).await.unwrap();

    let everything = Selection::all();
    let (cancelled, ()) = tokio::join!(harness.cancel(&everything), async {
        eventually("the cancel holds the running task", async || {
            let unlocked =
                "SELECT FROM turnwise.tasks WHERE state = 'leased' FOR UPDATE SKIP LOCKED";
            harness.sql(unlocked).await.is_empty()
        })
        .await;
        harness
            .complete_in(&mut handler, running.lease())
            .await
            .unwrap();
        handler.commit().await.unwrap();
    });
    assert_eq!(ids(&cancelled.unwrap()), [twin]);
}

#[tokio::test]
async fn behind_a_running_twin_one_task_waits_until_that_is_done_parked_or_cancelled() {
    for harness in [Harness::new().await, Harness::fair().await] {
        for ending in [TaskState::Done, TaskState::Parked, TaskState::Cancelled] {
            let (running, waiting) = running_and_waiting(&harness).await;
            let more = harness.enqueue_all(&[edit(3), edit(4)]).await.unwrap();
            assert_eq!(more, [waiting; 2]);
            assert_eq!(
                harness.task(waiting).await.unwrap().behind,
                Some(running.id)
            );
            assert!(harness.take(9).await.is_empty());

            let (lease, twin) = (running.lease(), Selection::all().ids([running.id]));
            match ending {
                TaskState::Done => drop(harness.complete(lease).await.unwrap()),
                TaskState::Parked => drop(
                    harness
                        .fail(lease, Failure::new("no").permanent())
                        .await
                        .unwrap(),
                ),
                _ => drop(harness.cancel(&twin).await.unwrap()),
            }
            let next = harness.take_one().await;
            assert_eq!((next.id, version(&next)), (waiting, 4));
            harness.complete(next.lease()).await.unwrap();
            assert_eq!(harness.rows_in("unique_keys").await, 0);
        }
    }
}

#[tokio::test]
async fn an_ordered_successor_waits_for_its_twin_and_for_its_turn() {
    let harness = Harness::fair().await;
    let in_order = |task: NewTask| task.flow("f").ordered(true);
    for twin_ends_first in [true, false] {
        harness.enqueue(&edit(1)).await.unwrap();
        harness.enqueue(&in_order(job("a"))).await.unwrap();
        let mut running = harness.take(9).await;
        running.sort_by_key(|task| task.ordered == twin_ends_first);
        let successor = harness.enqueue(&in_order(edit(2))).await.unwrap();
        for task in running {
            assert!(harness.take(9).await.is_empty());
            harness.complete(task.lease()).await.unwrap();
        }
        let next = harness.take(9).await;
        assert_eq!(ids(&next), [successor]);
        harness.complete(next[0].lease()).await.unwrap();
    }
}

#[tokio::test]
async fn cancelling_the_waiting_task_leaves_the_key_with_the_running_one() {
    let harness = Harness::new().await;
    let (running, waiting) = running_and_waiting(&harness).await;
    harness
        .cancel(&Selection::all().ids([waiting]))
        .await
        .unwrap();
    let kept = edit(3).on_duplicate(OnDuplicate::Keep);
    assert_eq!(harness.enqueue(&kept).await.unwrap(), running.id);
    harness.complete(running.lease()).await.unwrap();
    assert_eq!(harness.rows_in("unique_keys").await, 0);
}

#[tokio::test]
async fn an_enqueue_does_not_wait_for_a_twin_that_a_claim_has_locked() {
    let harness = Harness::new().await;
    let twin = harness.enqueue(&edit(1)).await.unwrap();
    let claim = harness.hold(&[twin]).await;
    let next = harness.enqueue(&edit(2)).await.unwrap();
    claim.rollback().await.unwrap();

    let first = harness.take(9).await;
    assert_eq!(ids(&first), [twin]);
    harness.complete(first[0].lease()).await.unwrap();
    assert_eq!(ids(&harness.take(9).await), [next]);
}

#[tokio::test]
async fn a_twin_does_not_start_while_its_replacement_is_uncommitted() {
    let harness = Harness::new().await;
    harness.enqueue(&edit(1)).await.unwrap();
    let mut transaction = harness.begin().await.unwrap();
    harness
        .enqueue_in(&mut transaction, &edit(2))
        .await
        .unwrap();
    assert!(harness.take(1).await.is_empty());
    transaction.commit().await.unwrap();
    assert_eq!(version(&harness.take_one().await), 2);
}

#[tokio::test]
async fn a_twin_ends_under_an_open_enqueue_whichever_way_that_ends() {
    let harness = Harness::new().await;
    for commits in [true, false] {
        harness.enqueue(&edit(1)).await.unwrap();
        let running = harness.take_one().await;
        let mut transaction = harness.begin().await.unwrap();
        harness
            .enqueue_in(&mut transaction, &edit(2))
            .await
            .unwrap();
        harness.complete(running.lease()).await.unwrap();
        if commits {
            transaction.commit().await.unwrap();
            harness.scan().await.unwrap();
        } else {
            transaction.rollback().await.unwrap();
            let kept = edit(2).on_duplicate(OnDuplicate::Keep);
            assert_ne!(harness.enqueue(&kept).await.unwrap(), running.id);
        }
        let next = harness.take_one().await;
        assert_eq!(version(&next), 2);
        harness.complete(next.lease()).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_editors_and_workers_never_overlap_and_end_on_the_last_edit() {
    let harness = Harness::fair().await;
    let mut running: Option<Task> = None;
    for round in 1..=60 {
        let editors =
            join_all((0..3).map(|_| async { harness.enqueue(&edit(round)).await.unwrap() }));
        let finishing = async {
            if let Some(task) = running.take() {
                harness.complete(task.lease()).await.unwrap();
            }
            harness.take(9).await
        };
        let (_, mut claimed) = tokio::join!(editors, finishing);
        harness.scan().await.unwrap();
        claimed.extend(harness.take(9).await);
        assert_eq!(claimed.len(), 1, "round {round}");
        let waiting = harness
            .tasks(&Selection::all().state(TaskState::Ready))
            .await
            .unwrap();
        assert_eq!(version(waiting.last().unwrap_or(&claimed[0])), round);
        running = claimed.pop();
    }
}
