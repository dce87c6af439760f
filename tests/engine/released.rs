//! Databases that earlier releases wrote must open whole, and their components must still serve.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use turnwise::testing::ManualClock;
use turnwise::{Failure, PolicySource, Selection, TaskState};

use crate::support::database::{database_url, unique_schema};
use crate::support::harness::{Harness, builder, job, keys};

async fn restore(dump: &str) -> Harness {
    let schema = unique_schema();
    let mut connection = PgConnection::connect(database_url()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(dump.replace("released_fixture", &schema)))
        .execute(&mut connection)
        .await
        .unwrap();
    let engine = builder(&schema).await.migrate(true).build().await.unwrap();
    Harness {
        clock: ManualClock::install(&engine).await.unwrap(),
        engine,
    }
}

#[tokio::test]
async fn the_database_of_release_0_1_opens_and_carries_on() {
    let harness = restore(include_str!("../fixtures/released/0.1/database.sql")).await;
    let tasks = harness.tasks(&Selection::all()).await.unwrap();
    assert_eq!(
        keys(&tasks),
        [
            "done",
            "cancelled",
            "parked",
            "retry_wait",
            "leased",
            "ready"
        ]
    );
    assert!(
        tasks.iter().all(|task| task.state.as_str() == task.class()),
        "{tasks:#?}"
    );
    let (leased, ready) = (&tasks[4], &tasks[5]);
    assert_eq!(
        ready.payload.as_json(),
        r#"{"amount": 1.10, "note": "\u00e9"}"#
    );
    let key = harness.keys(None).await.unwrap().remove(0);
    assert_eq!(
        (key.weight, key.max_running, key.rate),
        (Some(3), Some(5), "10/m".parse().ok())
    );
    assert!(
        harness
            .queues()
            .await
            .unwrap()
            .iter()
            .any(|queue| queue.queue == "held" && queue.paused)
    );
    assert_eq!(harness.events(0, 100).await.unwrap().len(), 5);

    harness
        .clock
        .set(ready.enqueued_at + Duration::from_mins(11))
        .await
        .unwrap();
    assert_eq!(
        harness
            .enqueue(&job("ready").unique_key("once"))
            .await
            .unwrap(),
        ready.id
    );
    assert!(harness.enqueue(&job("new")).await.unwrap() > ready.id);
    assert_eq!(
        harness.complete(leased.lease()).await.unwrap().state,
        TaskState::Done
    );
    assert_eq!(harness.scan().await.unwrap().offered, 1);
    harness.redrive(&Selection::all()).await.unwrap();
    let claimed = harness.take(10).await;
    let mut claimed = keys(&claimed);
    claimed.sort_unstable();
    assert_eq!(claimed, ["new", "parked", "ready", "retry_wait"]);
    let policy = harness.policies().await.unwrap().remove(0);
    assert_eq!(
        (policy.interface.as_deref(), policy.faults),
        (Some("sharing"), 0)
    );
}

#[tokio::test]
async fn the_components_of_release_0_1_bind_and_serve_without_a_fault() {
    let harness = Harness::new().await;
    let bind = async |interface: &str| {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/released/0.1");
        let wasm = std::fs::read(format!("{folder}/{interface}.wasm")).unwrap();
        let source = PolicySource::new(interface, wasm);
        harness.use_policy(source).await.unwrap();
    };
    bind("retry").await;
    for interface in ["ordering", "sharing"] {
        bind(interface).await;
        harness.fill(job("a"), 2).await;
        harness.fill(job("b"), 1).await;

        let tasks = harness.take(3).await;
        let failed = harness.fail(tasks[0].lease(), Failure::new("busy")).await;

        // The tenant that came last does not wait for the other's backlog.
        assert!(keys(&tasks)[..2].contains(&"b"), "{interface}: {tasks:#?}");
        assert_eq!(failed.unwrap().state, TaskState::RetryWait);
        let bound = harness.policies().await.unwrap();
        let bound: Vec<_> = bound
            .iter()
            .map(|policy| (policy.name.as_deref(), policy.faults))
            .collect();
        assert_eq!(bound, [(Some(interface), 0), (Some("retry"), 0)]);
    }
}
