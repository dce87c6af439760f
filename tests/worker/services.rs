//! The background services: what wakes them, what they cost, and what `doctor` says of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use sqlx::postgres::PgPoolOptions;
use tokio::time::{Instant, sleep, timeout};
use turnwise::policy::Builtin;
use turnwise::{Check, Engine, Failure, Health, OnDuplicate, PolicySource, Services, TaskState};

use super::reaches;
use crate::support::database::database_url;
use crate::support::harness::{Harness, eventually, job};

async fn findings(engine: &Engine) -> Vec<Check> {
    let mut checks = engine.doctor().await.unwrap();
    checks.retain(|check| check.check == "services");
    checks
}

async fn doctor_says(engine: &Engine, status: Health, phrases: &[&str]) {
    let matches = |check: &Check| {
        check.status == status && phrases.iter().all(|phrase| check.detail.contains(phrase))
    };
    eventually(&format!("doctor says {phrases:?}"), async || {
        findings(engine).await.iter().any(matches)
    })
    .await;
}

/// Returns once every service has taken the step that it takes unasked.
async fn start(engine: &Engine) -> Services {
    let services = engine.start();
    eventually("every service has succeeded", async || {
        let findings = findings(engine).await;
        findings
            .iter()
            .all(|check| check.detail.contains("last succeeded"))
    })
    .await;
    services
}

#[tokio::test]
async fn doctor_follows_a_service_through_failure_recovery_and_shutdown() {
    let harness = Harness::with(|builder| builder.host_name("first")).await;
    let other = harness.second_host().await;
    doctor_says(&other, Health::Warning, &["no host has run them"]).await;

    harness
        .sql("ALTER TABLE turnwise.events RENAME TO mislaid")
        .await;
    let services = harness.start();
    let failing = ["upkeep has yet to succeed", "failing on first", "events"];
    doctor_says(&other, Health::Warning, &failing).await;
    doctor_says(&other, Health::Ok, &["expiry last succeeded", "1 host"]).await;

    harness
        .sql("ALTER TABLE turnwise.mislaid RENAME TO events")
        .await;
    doctor_says(&other, Health::Ok, &["upkeep last succeeded"]).await;

    services.shutdown().await;
    doctor_says(&other, Health::Warning, &["upkeep", "no host runs it"]).await;
    harness.advance(600).await;
    doctor_says(&other, Health::Warning, &["upkeep last succeeded 10m"]).await;
}

/// A pool's hook runs inside whichever step borrows a connection.
async fn engine_with_hook(harness: &Harness, hook: impl Fn() + Send + Sync + 'static) -> Engine {
    let pool = PgPoolOptions::new().before_acquire(move |_, _| {
        hook();
        Box::pin(async { Ok(true) })
    });
    let builder = Engine::builder(pool.connect(database_url()).await.unwrap());
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled-policies");
    let builder = builder.schema(harness.schema()).compile_cache(cache);
    builder.build().await.unwrap()
}

#[tokio::test]
async fn services_outlive_their_panics() {
    let (harness, panics) = (Harness::new().await, Arc::new(AtomicU32::new(0)));
    let id = harness.enqueue(&job("a")).await.unwrap();
    harness.take_one().await;
    let left = panics.clone();
    let engine = engine_with_hook(&harness, move || {
        if left
            .fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1))
            .is_ok()
        {
            std::panic::resume_unwind(Box::new("planted"));
        }
    })
    .await;

    // More than there are services, so that none would be left if a panic ended one.
    panics.store(14, SeqCst);
    let _services = engine.start();
    eventually("all have happened", async || panics.load(SeqCst) == 0).await;
    harness.advance(3600).await;

    reaches(&harness, id, TaskState::RetryWait).await;
}

#[tokio::test]
async fn an_idle_host_makes_fewer_than_three_transactions_a_second() {
    let (harness, borrowed) = (Harness::new().await, Arc::new(AtomicU32::new(0)));
    let counter = borrowed.clone();
    let engine = engine_with_hook(&harness, move || {
        counter.fetch_add(1, SeqCst);
    })
    .await;
    let _services = start(&engine).await;

    let (before, began) = (borrowed.load(SeqCst), Instant::now());
    sleep(Duration::from_secs(10)).await;

    // A slow machine only makes fewer.
    let transactions = borrowed.load(SeqCst) - before;
    let rate = f64::from(transactions) / began.elapsed().as_secs_f64();
    assert!(transactions > 0 && rate < 3.0, "{rate} a second");
}

#[tokio::test]
async fn each_kind_of_work_wakes_its_service() {
    let harness = Harness::new().await;
    let _services = start(&harness).await;
    let woken = async {
        let id = harness.enqueue(&job("a")).await.unwrap();
        eventually("its marker is folded", async || {
            harness.rows_in("markers").await == 0
        })
        .await;
        harness.take_one().await;
        harness.advance(60).await;
        reaches(&harness, id, TaskState::RetryWait).await;
        harness.advance(60).await;
        reaches(&harness, id, TaskState::Ready).await;

        let lease = harness.take_one().await.lease();
        harness.fail(lease, Failure::new("busy")).await.unwrap();
        let strict = PolicySource::from(Builtin::RetryWindow).config(r#"{"max_attempts": 1}"#);
        harness.use_policy(strict).await.unwrap();
        reaches(&harness, id, TaskState::Parked).await;

        let soon = harness.now().await.unwrap() + Duration::from_secs(1);
        let late = harness.enqueue(&job("a").deadline(soon)).await.unwrap();
        harness.advance(2).await;
        reaches(&harness, late, TaskState::Parked).await;
        eventually("the events are published", async || {
            harness.rows_in("unpublished_events").await == 0
        })
        .await;
    };
    // A service that nobody wakes steps once a minute, which would hide a missing wake-up.
    timeout(Duration::from_secs(45), woken).await.unwrap();
}

#[tokio::test]
async fn a_scan_gets_through_more_than_a_page_of_each_kind_and_past_locked_tasks() {
    let harness = Harness::new().await;
    let mut locked = harness.fill(job("a"), 1100).await;
    harness.take(1000).await;
    harness.take(100).await;
    let soon = harness.now().await.unwrap() + Duration::from_secs(1);
    let overdue = harness.fill(job("b").deadline(soon), 2100).await;
    locked.truncate(1050);
    locked.extend(&overdue[..1050]);
    let _holder = harness.hold(&locked).await;
    harness.advance(60).await;

    harness.scan().await.unwrap();

    assert_eq!(
        harness.rows_in("tasks WHERE state = 'retry_wait'").await,
        50
    );
    assert_eq!(harness.rows_in("tasks WHERE state = 'parked'").await, 1050);
}

#[tokio::test]
async fn a_successor_that_is_committed_after_its_twin_has_ended_wakes_the_scan() {
    let harness = Harness::new().await;
    let _services = start(&harness).await;
    let edit = job("a")
        .unique_key("doc")
        .on_duplicate(OnDuplicate::Replace);
    harness.enqueue(&edit).await.unwrap();
    let twin = harness.take_one().await;
    let mut transaction = harness.begin().await.unwrap();
    harness.enqueue_in(&mut transaction, &edit).await.unwrap();
    harness.complete(twin.lease()).await.unwrap();
    transaction.commit().await.unwrap();
    eventually("the successor starts", async || {
        harness.take(1).await.len() == 1
    })
    .await;
}
