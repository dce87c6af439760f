//! What upkeep keeps bounded.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::{Claim, EventKind, Failure, KeyChange, Task, TaskState};

use crate::support::harness::{Harness, eventually, job};

const BOOKKEEPING: [&str; 15] = [
    "markers",
    "reports",
    "lanes",
    "classes",
    "queues",
    "activity",
    "rate_buckets",
    "finished",
    "events",
    "unpublished_events",
    "claim_requests",
    "key_settings",
    "lane_counts",
    "cancelled_leases",
    "lease_checks",
];

#[tokio::test]
async fn only_parked_tasks_outlast_retention() {
    for harness in [Harness::new().await, Harness::fair().await] {
        let limit = KeyChange::new("*")
            .rate("9/s".parse().ok())
            .lasting(std::time::Duration::from_secs(60));
        harness.set_key(&limit).await.unwrap();
        let parked = harness
            .failed(job("a"), Failure::new("no").permanent())
            .await
            .id;
        harness
            .enqueue_all(
                &(0..900)
                    .map(|number| job(&format!("k{number}")))
                    .collect::<Vec<_>>(),
            )
            .await
            .unwrap();
        let tasks = harness
            .claim(&Claim::default().max(1000).request_id("r"))
            .await
            .unwrap();
        harness
            .complete_all(&tasks.iter().map(Task::lease).collect::<Vec<_>>())
            .await
            .unwrap();

        let settle = async |seconds| {
            harness.advance(seconds).await;
            for _ in 0..3 {
                harness.scan().await.unwrap();
                harness.upkeep().await.unwrap();
            }
        };
        settle(0).await;
        for (table, rows) in [
            ("markers", 0),
            ("reports", 0),
            ("lanes", 0),
            ("finished", 900),
        ] {
            assert_eq!(harness.rows_in(table).await, rows, "{table}");
        }
        settle(24 * 3600).await;
        for table in BOOKKEEPING {
            assert_eq!(harness.rows_in(table).await, 0, "{table}");
        }
        assert_eq!(harness.task(parked).await.unwrap().state, TaskState::Parked);
    }
}

#[tokio::test]
async fn a_sharing_claim_gets_past_classes_that_an_ordering_policy_emptied() {
    let harness = Harness::new().await;
    harness
        .enqueue_all(
            &(0..1001)
                .map(|number| job(&format!("k{number}")))
                .collect::<Vec<_>>(),
        )
        .await
        .unwrap();
    harness.take(1000).await;
    harness.use_policy(Builtin::FairShare).await.unwrap();
    assert_eq!(harness.take_one().await.class(), "k1000");
    assert_eq!(harness.rows_in("classes WHERE awake").await, 0);
}

#[tokio::test]
async fn claims_on_unused_queues_leave_nothing_behind() {
    let harness = Harness::fair().await;
    assert_eq!(
        harness
            .claim(&Claim::new("unused").request_id("r"))
            .await
            .unwrap(),
        []
    );
    assert_eq!(
        harness.rows_in("queues").await + harness.rows_in("claim_requests").await,
        0
    );
}

#[tokio::test]
async fn a_lease_that_runs_out_during_a_flood_of_deadlines_does_not_wait_for_its_end() {
    let harness = Harness::new().await;
    harness.enqueue(&job("a")).await.unwrap();
    harness.take_one().await;
    let overdue = job("b").queue("other").expires_in(Duration::from_secs(1));
    harness.fill(overdue, 2500).await;
    harness.advance(2).await;
    let turnstile = "
        CREATE TABLE turnwise.turnstile ();
        CREATE FUNCTION turnwise.pass() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM FROM turnwise.turnstile; RETURN NULL; END';
        CREATE TRIGGER pass AFTER UPDATE ON turnwise.tasks EXECUTE FUNCTION turnwise.pass()";
    harness.sql(turnstile).await;
    let mut closed = harness.pool().begin().await.unwrap();
    let close = sqlx::raw_sql(harness.in_schema("LOCK turnwise.turnstile"));
    close.execute(&mut *closed).await.unwrap();

    let expire_meanwhile = async {
        let waiting =
            "SELECT FROM pg_locks WHERE relation = 'turnwise.turnstile'::regclass AND NOT granted";
        eventually("the scan is parking", async || {
            !harness.sql(waiting).await.is_empty()
        })
        .await;
        harness.advance(60).await;
        closed.rollback().await.unwrap();
    };
    tokio::join!(harness.scan(), expire_meanwhile).0.unwrap();

    let events = harness.events(0, 10_000).await.unwrap();
    let taken_back = events
        .iter()
        .position(|event| event.kind == EventKind::Failed);
    assert!(
        taken_back.is_some_and(|place| place < 1500),
        "{taken_back:?}"
    );
}
