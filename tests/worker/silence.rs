//! Connections that stay open and carry nothing, while new ones work. Settings are the defaults.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use sqlx::postgres::PgPoolOptions;
use tokio::time::timeout;
use turnwise::worker::Worker;
use turnwise::{Claim, Engine, Error, TaskState};

use super::{Calls, reaches};
use crate::support::harness::{Harness, eventually, job};
use crate::support::proxy::Proxy;

/// What docs/operations.md promises. It is a sum of timeouts, and needs no fast machine.
const RECOVERY: Duration = Duration::from_secs(20);

const POOL_SIZE: u32 = 10;

/// An engine whose pool is full of idle connections. `pings` is sqlx's default; the command line
/// turns it off.
async fn engine_behind(proxy: &Proxy, harness: &Harness, pings: bool) -> Engine {
    let pool = PgPoolOptions::new().max_connections(POOL_SIZE);
    let pool = pool
        .test_before_acquire(pings)
        .connect_lazy_with(proxy.options());
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled-policies");
    let builder = Engine::builder(pool).schema(harness.schema());
    let engine = builder.compile_cache(cache).build().await.unwrap();
    borrow_every_connection(&engine).await;
    // This compiles the retry policy, whose time is not the subject here.
    engine.scan().await.unwrap();
    engine
}

async fn borrow_every_connection(engine: &Engine) {
    let borrowing = (0..POOL_SIZE).map(|_| engine.pool().acquire());
    try_join_all(borrowing).await.unwrap();
}

async fn services_recover(pings: bool) {
    let (harness, proxy) = (Harness::new().await, Proxy::start().await);
    let id = harness.enqueue(&job("a")).await.unwrap();
    harness.take_one().await;
    let engine = engine_behind(&proxy, &harness, pings).await;
    let _services = engine.start();
    eventually("the host has started", async || {
        !harness.hosts().await.unwrap().is_empty()
    })
    .await;

    proxy.silence();
    harness.advance(3600).await;

    let taken_back = reaches(&harness, id, TaskState::RetryWait);
    timeout(RECOVERY, taken_back).await.unwrap();
    // No silent connection keeps a place in the pool.
    borrow_every_connection(&engine).await;
}

#[tokio::test]
async fn an_expired_lease_is_taken_back_through_a_pool_that_pings() {
    services_recover(true).await;
}

#[tokio::test]
async fn an_expired_lease_is_taken_back_through_a_pool_that_does_not_ping() {
    services_recover(false).await;
}

#[tokio::test]
async fn a_worker_records_its_outcome_and_claims_again() {
    let (harness, proxy) = (Harness::new().await, Proxy::start().await);
    let ids = harness.fill(job("a"), 2).await;
    let engine = engine_behind(&proxy, &harness, false).await;
    let (worker, mut calls) = Calls::of(Worker::new(&engine).concurrency(1).services(false));
    let running = calls.next().await;

    proxy.silence();
    running.succeed();

    let recovered = async {
        calls.next().await.succeed();
        for id in ids {
            assert_eq!(reaches(&harness, id, TaskState::Done).await.attempts, 1);
        }
    };
    timeout(RECOVERY, recovered).await.unwrap();
    worker.stop().await;
}

async fn waiters(harness: &Harness) -> Vec<i32> {
    let waiting = format!(
        "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%{}%'",
        harness.schema()
    );
    let rows = harness.sql(&waiting).await;
    rows.iter().map(|row| sqlx::Row::get(row, "pid")).collect()
}

#[tokio::test]
async fn a_write_that_goes_silent_in_mid_statement_is_made_again() {
    let (harness, proxy) = (Harness::new().await, Proxy::start().await);
    let id = harness.enqueue(&job("a")).await.unwrap();
    let engine = engine_behind(&proxy, &harness, true).await;
    let (worker, mut calls) = Calls::of(Worker::new(&engine).concurrency(1).services(false));
    let running = calls.next().await;
    let holder = harness.hold(&[id]).await;
    running.succeed();
    eventually("the write waits", async || {
        !waiters(&harness).await.is_empty()
    })
    .await;

    proxy.silence();
    holder.rollback().await.unwrap();

    let done = reaches(&harness, id, TaskState::Done);
    timeout(RECOVERY, done).await.unwrap();
    worker.running.abort();
}

#[tokio::test]
async fn a_call_that_is_given_up_leaves_no_backend_waiting_for_its_lock() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let lease = harness.claim(&Claim::default()).await.unwrap()[0].lease();
    let _holder = harness.hold(&[id]).await;

    let waiting = eventually("the call waits", async || {
        !waiters(&harness).await.is_empty()
    });
    tokio::select! {
        ended = harness.complete(lease) => panic!("it did not wait: {ended:?}"),
        () = waiting => {}
    }

    eventually("its backend has gone", async || {
        waiters(&harness).await.is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_host_that_meets_silence_as_it_starts_gives_up() {
    let harness = Harness::new().await;
    // A column in the reply to each step: the pooler's, the schema's and the deployment's.
    let steps = ["reset_val", "is_later", "revision"].map(async |column| {
        let proxy = Proxy::start().await;
        let _stall = proxy.stall_at(column.as_bytes());
        let pool = PgPoolOptions::new().acquire_timeout(Duration::from_secs(5));
        let builder = Engine::builder(pool.connect_lazy_with(proxy.options()));
        let built = builder.schema(harness.schema()).migrate(true).build().await;
        assert!(
            matches!(built, Err(Error::TimedOut { .. })),
            "{column}: {built:?}"
        );
    });
    timeout(RECOVERY, join_all(steps)).await.unwrap();
}
