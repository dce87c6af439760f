//! Explaining, cancelling and redriving.

use std::time::Duration;

use turnwise::{Error, EventKind, Failure, Health, Hold, KeyChange, Selection, TaskState};

use crate::support::harness::{Harness, ids, job, pool};

async fn holds(harness: &Harness, id: i64) -> Vec<String> {
    let name = |hold: &Hold| {
        serde_json::to_value(hold).unwrap()["hold"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    harness.why(id).await.unwrap().1.iter().map(name).collect()
}

#[tokio::test]
async fn why_names_each_hold() {
    let harness = Harness::fair().await;
    let backoff = harness.failed(job("a"), Failure::new("no")).await.id;
    assert_eq!(holds(&harness, backoff).await, ["backoff"]);

    let changes = [
        ("cap", KeyChange::new("cap").max_running(1)),
        ("rate", KeyChange::new("rate").rate("1/h".parse().ok())),
    ];
    for (key, change) in changes {
        harness.set_key(&change).await.unwrap();
        let enqueued = harness.fill(job(key), 2).await;
        harness.take(2).await;
        assert_eq!(holds(&harness, enqueued[1]).await, [key]);
    }
    harness
        .set_key(&KeyChange::new("paused").paused(true))
        .await
        .unwrap();
    let cases = [
        (job("paused"), &["key_paused"][..]),
        (job("b").delay(Duration::from_secs(9)), &["delay"]),
        (job("b").priority(1), &[]),
        (
            job("b").priority(1).requires(["gpu"]),
            &["capability", "backlog"],
        ),
        (job("c"), &["tier"]),
    ];
    let mut last = 0;
    for (task, expected) in cases {
        last = harness.enqueue(&task).await.unwrap();
        assert_eq!(holds(&harness, last).await, expected, "{task:?}");
    }
    harness.enqueue(&job("newer")).await.unwrap();
    harness.pause_queue("default").await.unwrap();
    assert_eq!(
        holds(&harness, last).await,
        ["queue_paused", "tier", "turn"]
    );
}

#[tokio::test]
async fn a_running_task_learns_of_a_cancel_at_its_next_heartbeat() {
    let harness = Harness::new().await;
    let waiting = harness.failed(job("a"), Failure::new("no")).await.id;
    let enqueued = harness
        .enqueue_all(&[job("a"), job("a"), job("b")])
        .await
        .unwrap();
    let running = harness.take_one().await;
    assert_eq!(
        ids(&harness.cancel(&Selection::all().key("A")).await.unwrap()),
        [waiting, enqueued[0], enqueued[1]]
    );
    let heartbeat = harness.heartbeat(running.lease(), None).await;
    assert!(
        matches!(
            heartbeat,
            Err(Error::LeaseLost {
                state: Some(TaskState::Cancelled),
                ..
            })
        ),
        "{heartbeat:?}"
    );
    assert_eq!(
        (
            harness.events_of(EventKind::Cancelled).await.len(),
            harness.rows_in("retries").await
        ),
        (3, 0)
    );
    assert_eq!(ids(&harness.take(9).await), enqueued[2..]);
    assert_eq!(
        harness
            .tasks(
                &Selection::all()
                    .state(TaskState::Cancelled)
                    .after(waiting)
                    .limit(1)
            )
            .await
            .unwrap()[0]
            .id,
        enqueued[0]
    );
}

#[tokio::test]
async fn redrive_gives_parked_tasks_a_fresh_start() {
    let harness = Harness::fair().await;
    let replaced = harness
        .failed(job("a").unique_key("u"), Failure::new("no").permanent())
        .await
        .id;
    let late = harness
        .enqueue(&job("a").expires_in(Duration::from_secs(1)))
        .await
        .unwrap();
    harness.advance(1).await;
    harness.scan().await.unwrap();
    assert_eq!(
        ids(&harness
            .redrive(&Selection::all().reason("deadline"))
            .await
            .unwrap()),
        [late]
    );
    let task = harness.take_one().await;
    assert_eq!((task.id, task.deadline, task.reason), (late, None, None));

    let replacement = harness.enqueue(&job("a").unique_key("u")).await.unwrap();
    assert_eq!(
        harness.redrive(&Selection::all()).await.unwrap()[0].state,
        TaskState::Parked
    );
    harness
        .cancel(&Selection::all().ids([replacement]))
        .await
        .unwrap();
    assert_eq!(
        harness.redrive(&Selection::all()).await.unwrap()[0].attempts,
        0
    );
    assert_eq!(
        harness.enqueue(&job("a").unique_key("u")).await.unwrap(),
        replaced
    );
}

#[tokio::test]
async fn status_counts_by_tier_and_class() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 5).await;
    harness
        .fill(job("b").delay(Duration::from_secs(99)), 2)
        .await;
    harness
        .complete(harness.take(2).await[0].lease())
        .await
        .unwrap();
    harness.advance(7).await;
    for _ in ["before upkeep", "after"] {
        let classes = harness.status(Some("default"), 10).await.unwrap();
        let class = &classes[0];
        assert_eq!(
            (
                classes.len(),
                class.ready,
                class.running,
                class.dispatched,
                class.oldest_wait_s
            ),
            (1, 3, 1, 2, Some(7.0))
        );
        harness.upkeep().await.unwrap();
    }
    let queue = &harness.queues().await.unwrap()[0];
    assert_eq!(
        (queue.ready, queue.delayed, queue.running, queue.paused),
        (3, 2, 1, false)
    );
}

#[tokio::test]
async fn doctor_names_an_old_snapshot_and_a_policy_that_does_not_load() {
    let harness = Harness::using(crate::support::harness::guest("reverse")).await;
    let mut old = pool()
        .await
        .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ")
        .await
        .unwrap();
    let pid: i32 = sqlx::query_scalar("SELECT pg_backend_pid()")
        .fetch_one(&mut *old)
        .await
        .unwrap();
    harness.sql("DO $$ BEGIN FOR i IN 1..1100 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$").await;
    harness
        .sql("UPDATE turnwise.components SET wasm = 'damaged'")
        .await;

    let checks = harness.second_host().await.doctor().await.unwrap();
    let found = |status, text: &str| {
        checks
            .iter()
            .any(|check| check.status == status && check.detail.contains(text))
    };
    assert!(
        found(Health::Warning, &format!("pid {pid} ")),
        "{checks:#?}"
    );
    assert!(
        found(
            Health::Failed,
            "reverse (fairness policy of the deployment) does not load"
        ),
        "{checks:#?}"
    );
    assert!(
        found(Health::Ok, "they arrive") && found(Health::Ok, "retry-window"),
        "{checks:#?}"
    );
}
