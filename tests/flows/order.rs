//! The ordered tasks of a flow run one at a time, in order, whatever happens to them.

use std::time::Duration;

use turnwise::{Claim, Failure, NewTask, Selection, TaskState};

use super::{POLICIES, in_flow, reasons, work_off};
use crate::support::harness::{Harness, ids, job};

fn ordered() -> NewTask {
    in_flow("hook").ordered(true)
}

/// Moves past any backoff or lease, and lets the scan act on that.
async fn wait_long(harness: &Harness) {
    for _ in 0..2 {
        harness.advance(600).await;
        harness.scan().await.unwrap();
    }
}

#[tokio::test]
async fn order_outlasts_failures_releases_and_lost_leases() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        let all = harness.fill(ordered(), 3).await;
        let only = async |id| {
            let mut tasks = harness.take(9).await;
            assert_eq!(ids(&tasks), [id]);
            assert_eq!(ids(&harness.take(9).await), [0; 0]);
            tasks.remove(0).lease()
        };
        harness.complete(only(all[0]).await).await.unwrap();

        harness
            .fail(only(all[1]).await, Failure::new("no"))
            .await
            .unwrap();
        assert!(harness.take(9).await.is_empty());
        wait_long(&harness).await;
        harness.release(only(all[1]).await).await.unwrap();
        let lost = only(all[1]).await;
        wait_long(&harness).await;
        let last_try = only(all[1]).await;
        assert!(harness.complete(lost).await.is_err());
        harness.complete(last_try).await.unwrap();

        harness.complete(only(all[2]).await).await.unwrap();
        assert!(harness.take(9).await.is_empty());
        assert_eq!(harness.rows_in("ordered_flows").await, 0);
    }
}

#[tokio::test]
async fn order_beats_priorities_types_and_delays() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        let other_type = NewTask::new("other").fairness_key("acme").flow("hook");
        let tasks = [
            ordered().priority(9).delay(Duration::from_secs(5)),
            other_type.ordered(true),
            ordered().priority(0),
        ];
        let all = harness.enqueue_all(&tasks).await.unwrap();
        assert!(harness.take(9).await.is_empty());
        harness.advance(5).await;
        assert_eq!(ids(&work_off(&harness, 3, 9).await), all);
    }
}

#[tokio::test]
async fn only_ordered_tasks_of_the_same_queue_key_and_flow_wait() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        let first = harness.fill(ordered(), 2).await[0];
        let others = [
            in_flow("hook"),
            in_flow("HOOK").ordered(true),
            job("acme").ordered(true),
            job("globex").flow("hook").ordered(true),
        ];
        let others = harness.enqueue_all(&others).await.unwrap();
        harness.enqueue(&ordered().queue("other")).await.unwrap();

        let mut started = ids(&harness.take(9).await);
        started.sort_unstable();
        assert_eq!(started, [&[first], &others[..]].concat());
        assert_eq!(harness.claim(&Claim::new("other")).await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_parked_task_holds_the_rest_until_it_is_redriven_or_cancelled() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        let all = harness.fill(ordered(), 3).await;
        let (first, parked) = (
            Selection::all().ids([all[0]]),
            Failure::new("no").permanent(),
        );
        for _ in 0..2 {
            harness
                .redrive(&Selection::all().state(TaskState::Parked))
                .await
                .unwrap();
            let task = harness.take_one().await;
            assert_eq!(task.id, all[0]);
            harness.fail(task.lease(), parked.clone()).await.unwrap();
            wait_long(&harness).await;
            assert!(harness.take(9).await.is_empty());
        }
        assert_eq!(
            reasons(&harness, all[2]).await,
            ["it is ordered, and waits for task 1 of its flow to be done or cancelled"]
        );
        harness.cancel(&first).await.unwrap();
        assert_eq!(ids(&work_off(&harness, 2, 9).await), all[1..]);
    }
}

#[tokio::test]
async fn a_cancelled_task_holds_the_rest_while_it_may_still_be_running() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        let all = harness.fill(ordered(), 4).await;
        let running = harness.take_one().await;
        harness
            .cancel(&Selection::all().ids([all[0], all[1]]))
            .await
            .unwrap();
        assert!(harness.take(9).await.is_empty());

        assert!(harness.complete(running.lease()).await.is_err());
        assert_eq!(ids(&harness.take(9).await), [all[2]]);
        harness
            .cancel(&Selection::all().ids([all[2]]))
            .await
            .unwrap();
        wait_long(&harness).await;
        assert_eq!(ids(&harness.take(9).await), [all[3]]);
    }
}

#[tokio::test]
async fn a_task_that_commits_late_goes_next_and_overlaps_none() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        let mut slow = harness.pool().begin().await.unwrap();
        let late = harness.enqueue_in(&mut slow, &ordered()).await.unwrap();
        let rest = harness.fill(ordered(), 2).await;
        let running = harness.take_one().await;
        slow.commit().await.unwrap();
        assert!(harness.take(9).await.is_empty());

        harness.complete(running.lease()).await.unwrap();
        assert_eq!(running.id, rest[0]);
        assert_eq!(ids(&work_off(&harness, 2, 9).await), [late, rest[1]]);
    }
}

#[tokio::test]
async fn a_locked_task_keeps_its_place_and_delays_no_claim() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        let all = harness.fill(ordered(), 2).await;
        let other = harness.enqueue(&job("globex")).await.unwrap();
        let holder = harness.hold(&all[..1]).await;
        assert_eq!(ids(&harness.take(9).await), [other]);
        holder.rollback().await.unwrap();
        assert_eq!(ids(&work_off(&harness, 2, 9).await), all);
    }
}

#[tokio::test]
async fn an_ordered_flow_and_a_loud_one_share_their_key() {
    let harness = Harness::fair().await;
    harness.fill(ordered(), 20).await;
    harness.fill(in_flow("loud"), 20).await;
    let started = work_off(&harness, 20, 1).await;
    let ordered = started.iter().filter(|task| task.ordered).count();
    assert!((9..=14).contains(&ordered), "{:?}", ids(&started));
}
