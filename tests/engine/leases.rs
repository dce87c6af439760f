//! Leases, outcomes, deadlines and events.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::Notify;
use turnwise::{Claim, Error, EventKind, Failure, KeyChange, Lease, Outcome, TaskState};
use uuid::Uuid;

use crate::support::harness::{Harness, eventually, ids, job};

#[tokio::test]
async fn a_worker_that_slept_past_its_lease_is_refused() {
    let harness = Harness::new().await;
    harness.enqueue(&job("a")).await.unwrap();
    let stale = harness.take_one().await.lease();
    for seconds in [31, 2] {
        harness.advance(seconds).await;
        harness.scan().await.unwrap();
    }
    let current = harness.take_one().await;
    assert_eq!(
        (current.attempts, current.last_error.as_deref()),
        (2, Some("lease expired"))
    );

    let results = [
        harness.heartbeat(stale, None).await,
        harness.complete(stale).await,
        harness.fail(stale, Failure::new("late")).await,
    ];
    for result in results {
        assert!(matches!(result, Err(Error::LeaseLost { .. })), "{result:?}");
    }
    let batch = harness
        .complete_all(&[stale, current.lease()])
        .await
        .unwrap();
    assert!(
        matches!(batch[..], [Err(Error::LeaseLost { .. }), Ok(())]),
        "{batch:?}"
    );
}

#[tokio::test]
async fn a_heartbeat_keeps_the_lease() {
    let harness = Harness::new().await;
    harness.enqueue(&job("a")).await.unwrap();
    let lease = harness
        .claim(&Claim::default().lease(Duration::from_secs(60)))
        .await
        .unwrap()[0]
        .lease();
    harness.advance(50).await;
    let extended = harness.heartbeat(lease, None).await.unwrap();
    assert_eq!(
        extended.lease_expires_at,
        Some(harness.now().await.unwrap() + TimeDelta::seconds(60))
    );
    harness.advance(50).await;
    harness.scan().await.unwrap();
    assert_eq!(
        harness.complete(lease).await.unwrap().state,
        TaskState::Done
    );
}

#[tokio::test]
async fn repeating_an_outcome_succeeds_and_changes_nothing() {
    let outcomes = [
        Outcome::Complete,
        Outcome::Fail(Failure::new("no")),
        Outcome::Release,
    ];
    for outcome in &outcomes {
        let harness = Harness::new().await;
        harness.enqueue(&job("a")).await.unwrap();
        let lease = harness.take_one().await.lease();
        let first = harness
            .record(&[(lease, outcome.clone())])
            .await
            .unwrap()
            .remove(0)
            .unwrap();
        let events = harness.events(0, 10).await.unwrap();
        for again in &outcomes {
            match harness
                .record(&[(lease, again.clone())])
                .await
                .unwrap()
                .remove(0)
            {
                Ok(task) => assert_eq!((&task, again), (&first, outcome)),
                Err(error) => assert!(
                    again != outcome && matches!(error, Error::LeaseLost { .. }),
                    "{error}"
                ),
            }
        }
        assert_eq!(harness.events(0, 10).await.unwrap(), events);
    }
}

#[tokio::test]
async fn a_task_that_is_no_longer_kept_is_a_lost_lease_and_not_a_missing_task() {
    let harness = Harness::with(|builder| builder.retention(Duration::ZERO)).await;
    harness.enqueue(&job("a")).await.unwrap();
    let lease = harness.take_one().await.lease();
    harness.complete(lease).await.unwrap();
    assert_eq!(harness.rows_in("finished").await, 0);
    assert!(matches!(
        harness.heartbeat(lease, None).await,
        Err(Error::LeaseLost { state: None, .. })
    ));
    assert!(matches!(
        harness.complete(Lease::new(77, Uuid::nil())).await,
        Err(Error::NotFound(77))
    ));
}

#[tokio::test]
async fn a_released_task_returns_to_its_place_with_no_attempt_spent() {
    for harness in [Harness::new().await, Harness::fair().await] {
        harness.fill(job("a"), 3).await;
        let first = harness.take_one().await;
        harness.advance(5).await;
        assert_eq!(harness.release(first.lease()).await.unwrap().attempts, 0);
        let again = harness.take_one().await;
        assert_eq!((again.id, again.attempts), (first.id, 1));
        assert_ne!(again.execution_id, first.execution_id);
    }
}

#[tokio::test]
async fn a_task_is_never_handed_out_after_its_deadline() {
    for harness in [Harness::new().await, Harness::fair().await] {
        let late = harness
            .fill(job("a").expires_in(Duration::from_secs(10)), 250)
            .await;
        let patient = harness.enqueue(&job("a")).await.unwrap();
        harness.advance(10).await;
        assert_eq!(ids(&harness.take(5).await), [patient]);
        // A full batch of locked tasks hides none behind it.
        let _held = harness.hold(&late[..249]).await;
        harness.scan().await.unwrap();
        assert_eq!(
            harness.task(late[249]).await.unwrap().reason.as_deref(),
            Some("parked: deadline passed")
        );
        assert_eq!(harness.events_of(EventKind::Parked).await.len(), 1);
    }
}

/// The schema's clock is ten minutes from this process's, either way.
#[tokio::test]
async fn leases_delays_and_rates_follow_the_database_clock() {
    for skew in [10, -10] {
        let harness = Harness::new().await;
        let now = harness.now().await.unwrap() + TimeDelta::minutes(skew);
        harness.clock.set(now).await.unwrap();
        harness
            .set_key(&KeyChange::new("a").rate("1/m".parse().ok()))
            .await
            .unwrap();
        harness
            .fill(job("a").delay(Duration::from_secs(5)), 2)
            .await;
        assert_eq!(harness.take(2).await, []);
        harness.advance(5).await;
        let tasks = harness.take(2).await;
        assert_eq!(
            (tasks.len(), tasks[0].lease_expires_at),
            (1, Some(now + TimeDelta::seconds(35)))
        );
        harness.scan().await.unwrap();
        assert_eq!(
            harness.task(tasks[0].id).await.unwrap().state,
            TaskState::Leased
        );
        harness.advance(60).await;
        assert_eq!(harness.take(2).await.len(), 1);
    }
}

#[tokio::test]
async fn a_repeated_request_id_returns_the_same_leases() {
    let harness = Harness::new().await;
    harness
        .enqueue_all(&[job("a"), job("a"), job("b"), job("b"), job("b")])
        .await
        .unwrap();
    let claim = Claim::default().max(3).request_id("r1");
    let (first, second) = tokio::join!(harness.claim(&claim), harness.claim(&claim));
    let first = first.unwrap();
    assert_eq!((first.len(), &first), (3, &second.unwrap()));
    assert_eq!(harness.take(9).await.len(), 2);
}

#[tokio::test]
async fn an_abandoned_claim_gives_its_tasks_back() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let midway = Arc::new(Notify::new());
    let signal = midway.clone();
    let claim = Claim::default().eligible(move |_| {
        signal.notify_one();
        async { true }
    });
    tokio::select! {
        biased;
        () = midway.notified() => {}
        _ = harness.claim(&claim) => panic!("the claim ended before it was abandoned"),
    }
    eventually("the task is back", async || {
        let task = harness.task(id).await.unwrap();
        task.execution_id.is_some() && (task.state, task.attempts) == (TaskState::Ready, 0)
    })
    .await;
}

#[tokio::test]
async fn a_stalled_lock_holder_loses_the_queue() {
    let harness = Harness::with(|builder| builder.stall_timeout(Duration::from_secs(2))).await;
    harness
        .use_policy(turnwise::policy::Builtin::FairShare)
        .await
        .unwrap();
    let id = harness.enqueue(&job("a")).await.unwrap();
    let (other, (send, mut received)) = (
        harness.second_host().await,
        tokio::sync::mpsc::unbounded_channel(),
    );
    let stalled = Claim::default().eligible(move |_| {
        let (other, send) = (other.clone(), send.clone());
        async move {
            send.send(other.claim(&Claim::default()).await.unwrap())
                .is_ok()
        }
    });
    assert!(harness.claim(&stalled).await.unwrap_err().is_transient());
    assert_eq!(ids(&received.recv().await.unwrap()), [id]);
}

#[tokio::test]
async fn a_reader_misses_no_event_when_commits_land_out_of_order() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 2).await;
    let tasks = harness.take(2).await;
    let mut slow = harness.pool().begin().await.unwrap();
    harness
        .complete_in(&mut slow, tasks[0].lease())
        .await
        .unwrap();
    harness.complete(tasks[1].lease()).await.unwrap();

    let seen = harness.events(0, 10).await.unwrap();
    assert_eq!(
        seen.iter().map(|event| event.task_id).collect::<Vec<_>>(),
        [Some(tasks[1].id)]
    );
    slow.commit().await.unwrap();
    let later = harness.events(seen[0].cursor, 10).await.unwrap();
    assert_eq!(
        later
            .iter()
            .map(|event| (event.kind, event.task_id))
            .collect::<Vec<_>>(),
        [(EventKind::Done, Some(tasks[0].id))]
    );
}
