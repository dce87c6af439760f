//! Cancel and redrive in pages, and the one place where tasks end.

use sqlx::Row;
use sqlx::postgres::PgPoolOptions;
use turnwise::{Claim, Engine, EventKind, Payload, Selection, Task, TaskState};

use crate::support::database::database_url;
use crate::support::harness::{Harness, eventually, ids, job, keys};

async fn count_in(harness: &Harness, state: TaskState) -> usize {
    let selection = Selection::all().key("big").state(state);
    harness.tasks(&selection).await.unwrap().len()
}

/// Interrupts `change` while its third page waits for a lock, then repeats it.
async fn interrupt_and_repeat(
    harness: &Harness,
    big: &[i64],
    end_state: TaskState,
    change: impl AsyncFn() -> Vec<Task>,
) {
    let holder = harness.hold(&big[2000..2001]).await;
    tokio::select! {
        _ = change() => panic!("it cannot end while a task is held"),
        () = async {
            let two_pages = async || count_in(harness, end_state).await == 2000;
            eventually("two pages are committed", two_pages).await;
            harness.enqueue(&job("small").priority(0)).await.unwrap();
            assert_eq!(keys(&harness.take(1).await), ["small"]);
        } => {}
    }
    holder.rollback().await.unwrap();
    assert_eq!(ids(&change().await), big[2000..]);
    assert_eq!(count_in(harness, end_state).await, big.len());
}

#[tokio::test]
async fn a_large_cancel_commits_page_by_page_and_can_be_repeated() {
    let harness = Harness::fair().await;
    let big = harness.fill(job("big"), 2100).await;
    let cancel = async || harness.cancel(&Selection::all().key("big")).await.unwrap();
    interrupt_and_repeat(&harness, &big, TaskState::Cancelled, cancel).await;
    assert_eq!(harness.events_of(EventKind::Cancelled).await.len(), 2100);
}

#[tokio::test]
async fn a_large_redrive_commits_page_by_page_and_can_be_repeated() {
    let harness = Harness::fair().await;
    let big = harness.fill(job("big"), 2100).await;
    harness
        .sql("UPDATE turnwise.tasks SET state = 'parked', last_error = 'no'")
        .await;
    let redrive = async || harness.redrive(&Selection::all()).await.unwrap();
    interrupt_and_repeat(&harness, &big, TaskState::Ready, redrive).await;
    assert_eq!(harness.events_of(EventKind::Redriven).await.len(), 2100);
    assert_eq!(harness.take_one().await.last_error.as_deref(), Some("no"));
}

#[tokio::test]
async fn a_limit_spans_pages_and_large_payloads_shorten_them() {
    let harness = Harness::new().await;
    let large = job("a").payload(Payload::new(&"x".repeat(1_000_000)).unwrap());
    let mut enqueued = harness.fill(large, 20).await;
    enqueued.extend(harness.fill(job("a"), 1100).await);
    let cancelled = harness.cancel(&Selection::all().limit(1050)).await.unwrap();
    assert_eq!(ids(&cancelled), enqueued[..1050]);
    let pages = "SELECT count(*) FROM turnwise.finished GROUP BY xmin::text ORDER BY min(id)";
    let pages: Vec<i64> = harness
        .sql(pages)
        .await
        .iter()
        .map(|row| row.get(0))
        .collect();
    assert_eq!(pages, [17, 1000, 33]);
}

#[tokio::test]
async fn a_cancel_leaves_alone_what_is_enqueued_after_it_began() {
    let harness = Harness::new().await;
    let big = harness.fill(job("big"), 1001).await;
    let holder = harness.hold(&big[..1]).await;
    let enqueue_meanwhile = async {
        let waits = "SELECT FROM pg_locks WHERE locktype = 'tuple' AND relation = 'turnwise.tasks'::regclass";
        eventually("the cancel waits", async || {
            !harness.sql(waits).await.is_empty()
        })
        .await;
        harness.enqueue(&job("big")).await.unwrap();
        holder.rollback().await.unwrap();
    };
    let all = Selection::all();
    let (cancelled, ()) = tokio::join!(harness.cancel(&all), enqueue_meanwhile);
    assert_eq!(ids(&cancelled.unwrap()), big);
}

#[tokio::test]
async fn ending_without_waiting_names_the_locked_and_the_lost() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 3).await;
    let tasks = harness.take(3).await;
    let _holder = harness.hold(&[tasks[0].id]).await;
    let executions = [0, 1, 1].map(|place| tasks[place].execution_id);
    let end = harness
        .in_schema("SELECT turnwise.end_tasks($1, $2, NULL, 'done', true, skip_locked => true)");
    let end = sqlx::query_scalar(end).bind(ids(&tasks)).bind(executions);
    let missed: Vec<i32> = end.fetch_one(harness.pool()).await.unwrap();
    assert_eq!(missed, [1, 3]);
    let done = Selection::all().state(TaskState::Done);
    assert_eq!(ids(&harness.tasks(&done).await.unwrap()), [tasks[1].id]);
}

#[tokio::test]
async fn completing_in_a_transaction_on_a_small_table_leaves_no_plan_that_scans_it() {
    let harness = Harness::new().await;
    let one_connection = PgPoolOptions::new().max_connections(1);
    let pool = one_connection.connect(database_url()).await.unwrap();
    let engine = Engine::builder(pool)
        .schema(harness.schema())
        .build()
        .await
        .unwrap();
    let scans = "SELECT pg_stat_get_xact_numscans('turnwise.tasks'::regclass)";
    let scans_to_complete = async || {
        let lease = engine.claim(&Claim::default()).await.unwrap()[0].lease();
        let mut tx = engine.pool().begin().await.unwrap();
        let count = || sqlx::query_scalar::<_, i64>(harness.in_schema(scans));
        let before = count().fetch_one(&mut *tx).await.unwrap();
        engine.complete_in(&mut tx, lease).await.unwrap();
        let after = count().fetch_one(&mut *tx).await.unwrap();
        tx.commit().await.unwrap();
        after - before
    };

    harness.fill(job("a"), 10).await;
    harness
        .sql("ALTER TABLE turnwise.tasks SET (autovacuum_enabled = false); ANALYZE turnwise.tasks")
        .await;
    // Postgres settles on a plan at a statement's sixth run.
    for _ in 0..8 {
        scans_to_complete().await;
    }
    harness.fill(job("a"), 10_000).await;
    assert_eq!(scans_to_complete().await, 0);
}
