//! Heartbeats, lost leases, the handler's own transaction, and outages.

use std::time::Duration;

use sqlx::postgres::PgPoolOptions;
use sqlx::{Postgres, Transaction};
use turnwise::worker::Worker;
use turnwise::{Engine, Error, Failure, Selection, TaskState};

use super::{Calls, reaches};
use crate::support::harness::{Harness, eventually, job};
use crate::support::proxy::Proxy;

const SHORT_LEASE: Duration = Duration::from_secs(4);

#[tokio::test]
async fn running_and_prefetched_tasks_keep_their_leases() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 2).await;
    let worker = Worker::new(&harness).concurrency(1).prefetch(1);
    let (worker, mut calls) = Calls::of(worker.lease(SHORT_LEASE));
    let first = calls.next().await;

    for _ in 0..2 {
        harness.advance(3).await;
        let renewed = "tasks WHERE lease_expires_at = turnwise.now() + lease_length";
        eventually("both are renewed", async || {
            harness.rows_in(renewed).await == 2
        })
        .await;
    }
    harness.scan().await.unwrap();
    first.succeed();
    calls.next().await.succeed();
    worker.stop().await;
    assert_eq!(harness.rows_in("finished WHERE attempts = 1").await, 2);
}

#[tokio::test]
async fn a_cancelled_task_is_stopped_or_never_started() {
    let harness = Harness::new().await;
    let ids = harness.fill(job("a"), 3).await;
    let worker = Worker::new(&harness).concurrency(1).prefetch(2);
    let (worker, mut calls) = Calls::of(worker.lease(SHORT_LEASE));
    let mut running = calls.next().await;

    harness
        .cancel(&Selection::all().ids([ids[0], ids[1]]))
        .await
        .unwrap();

    running.dropped().await;
    assert!(running.context.is_cancelled());
    let next = calls.next().await;
    assert_eq!(next.id(), ids[2]);
    next.succeed();
    worker.stop().await;
    assert_eq!(
        harness.task(ids[0]).await.unwrap().state,
        TaskState::Cancelled
    );
}

#[tokio::test]
async fn one_locked_task_holds_up_no_other_heartbeat_or_later_outcome() {
    let harness = Harness::new().await;
    let ids = harness.fill(job("a"), 2).await;
    let (worker, mut calls) = Calls::of(Worker::new(&harness).lease(SHORT_LEASE));
    let (locked, free) = (calls.next().await, calls.next().await);
    let holder = harness.hold(&ids[..1]).await;

    harness.advance(1).await;
    let renewed = "tasks WHERE lease_expires_at = turnwise.now() + lease_length";
    eventually("one is renewed", async || {
        harness.rows_in(renewed).await == 1
    })
    .await;
    locked.succeed();
    // The next outcome must not share the blocked batch.
    let blocked = format!(
        "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%{}%'",
        harness.schema()
    );
    eventually("the outcome waits", async || {
        !harness.sql(&blocked).await.is_empty()
    })
    .await;
    free.succeed();
    reaches(&harness, ids[1], TaskState::Done).await;

    holder.rollback().await.unwrap();
    worker.stop().await;
    assert_eq!(harness.task(ids[0]).await.unwrap().state, TaskState::Done);
}

async fn write_invoice(harness: &Harness) -> Transaction<'static, Postgres> {
    let mut transaction = harness.pool().begin().await.unwrap();
    let insert = sqlx::query(harness.in_schema("INSERT INTO turnwise.invoices DEFAULT VALUES"));
    insert.execute(&mut *transaction).await.unwrap();
    transaction
}

#[tokio::test]
async fn a_handlers_writes_commit_only_with_its_task() {
    let harness = Harness::new().await;
    harness.sql("CREATE TABLE turnwise.invoices ()").await;
    harness.fill(job("a"), 2).await;
    let (worker, mut calls) = Calls::of(Worker::new(&harness));
    let (kept, lost) = (calls.next().await, calls.next().await);
    harness
        .cancel(&Selection::all().ids([lost.id()]))
        .await
        .unwrap();

    kept.context
        .commit(write_invoice(&harness).await)
        .await
        .unwrap();
    let refusal = lost.context.commit(write_invoice(&harness).await).await;

    assert!(
        matches!(refusal, Err(Error::LeaseLost { .. })),
        "{refusal:?}"
    );
    let id = kept.id();
    for call in [kept, lost] {
        let _ = call.result.send(Err(Failure::new("too late to matter")));
    }
    worker.stop().await;
    assert_eq!(harness.rows_in("invoices").await, 1);
    assert_eq!(harness.task(id).await.unwrap().state, TaskState::Done);
}

async fn engine_behind(proxy: &Proxy, harness: &Harness) -> Engine {
    let pool = PgPoolOptions::new().connect_lazy_with(proxy.options());
    let builder = Engine::builder(pool).schema(harness.schema());
    builder.build().await.unwrap()
}

#[tokio::test]
async fn outcomes_and_claims_outlast_an_outage() {
    let (harness, proxy) = (Harness::new().await, Proxy::start().await);
    let before = harness.enqueue(&job("a")).await.unwrap();
    let engine = engine_behind(&proxy, &harness).await;
    let worker = Worker::new(&engine).concurrency(1).lease(super::NEVER);
    let (worker, mut calls) = Calls::of(worker.services(false));
    let running = calls.next().await;

    proxy.refuse();
    running.succeed();
    let during = harness.enqueue(&job("a")).await.unwrap();
    proxy.refusals(4).await;
    proxy.accept();

    assert_eq!(reaches(&harness, before, TaskState::Done).await.attempts, 1);
    calls.next().await.succeed();
    reaches(&harness, during, TaskState::Done).await;
    worker.stop().await;
}

#[tokio::test]
async fn a_worker_cut_off_for_a_whole_lease_stops_its_handler() {
    let (harness, proxy) = (Harness::new().await, Proxy::start().await);
    let id = harness.enqueue(&job("a")).await.unwrap();
    let engine = engine_behind(&proxy, &harness).await;
    let worker = Worker::new(&engine).lease(Duration::from_secs(1));
    let (worker, mut calls) = Calls::of(worker.services(false));
    let mut running = calls.next().await;

    proxy.refuse();
    running.dropped().await;
    proxy.accept();

    let task = reaches(&harness, id, TaskState::RetryWait).await;
    assert!(
        task.last_error
            .unwrap()
            .starts_with("cannot renew the lease")
    );
    worker.stop().await;
}
