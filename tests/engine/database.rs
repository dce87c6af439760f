//! What Postgres and its administrators may do to the tables meanwhile.

use std::sync::Arc;

use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, PgPool, Row};
use turnwise::policy::Builtin;
use turnwise::testing::ManualClock;
use turnwise::{Claim, Engine, Failure, Health, KeyChange, Selection, TaskState};

use crate::support::database::{database_url, unique_schema};
use crate::support::harness::{Harness, eventually, job, pool};

/// In a database of its own, where no other test holds vacuum back or is published.
pub async fn alone() -> Harness {
    alone_with("").await
}

/// The same, in a database that is created with these options.
pub async fn alone_with(options: &str) -> Harness {
    let name = unique_schema();
    let create = AssertSqlSafe(format!("CREATE DATABASE {name} {options}"));
    sqlx::raw_sql(create).execute(&pool().await).await.unwrap();
    let options: PgConnectOptions = database_url().parse().unwrap();
    let pool = PgPool::connect_with(options.database(&name)).await.unwrap();
    let engine = Engine::builder(pool).migrate(true).build().await.unwrap();
    let clock = ManualClock::install(&engine).await.unwrap();
    Harness { engine, clock }
}

#[tokio::test]
async fn a_database_that_publishes_all_its_tables_still_works() {
    let harness = alone().await;
    harness
        .sql("CREATE PUBLICATION changes FOR ALL TABLES")
        .await;
    harness.use_policy(Builtin::FairShare).await.unwrap();
    let limit = KeyChange::new("a").rate("9/s".parse().ok());
    harness.set_key(&limit).await.unwrap();

    harness
        .failed(job("a").unique_key("once"), Failure::new("busy"))
        .await;
    harness.advance(3600).await;
    assert_eq!(harness.scan().await.unwrap().offered, 1);
    let lease = harness.take_one().await.lease();
    assert_eq!(
        harness.complete(lease).await.unwrap().state,
        TaskState::Done
    );
    harness.upkeep().await.unwrap();
    assert_eq!(harness.rows_in("reports").await, 0);
}

#[tokio::test]
async fn a_claim_leaves_alone_a_task_that_took_its_candidates_place_on_disk() {
    let harness = Arc::new(alone().await);
    harness.enqueue(&job("a")).await.unwrap();
    // The first claim writes to the queue's row, which would hold the vacuum back.
    let first = Claim::default().types(["other"]);
    assert_eq!(harness.claim(&first).await.unwrap(), []);
    let address = async |harness: &Harness| {
        let rows = harness.sql("SELECT ctid::text FROM turnwise.tasks").await;
        rows[0].get::<String, _>(0)
    };
    let before = address(&harness).await;

    let meddler = harness.clone();
    let claim = Claim::default().eligible(move |_| {
        let harness = meddler.clone();
        async move {
            harness.cancel(&Selection::all()).await.unwrap();
            harness
                .sql("VACUUM (INDEX_CLEANUP ON) turnwise.tasks")
                .await;
            harness.enqueue(&job("b").queue("other")).await.unwrap();
            true
        }
    });
    assert_eq!(harness.claim(&claim).await.unwrap(), []);
    assert_eq!(address(&harness).await, before);
    let tasks = harness.tasks(&Selection::all()).await.unwrap();
    assert_eq!(tasks[1].state, TaskState::Ready);
}

#[tokio::test]
async fn a_host_vacuums_tasks_when_autovacuum_does_not_keep_up() {
    let harness = alone().await;
    let churn = "
        ALTER TABLE turnwise.tasks SET (autovacuum_enabled = false);
        INSERT INTO turnwise.tasks
            (id, enqueued_at, available_at, state, priority, fairness_weight, queue, type, class_key, requires, payload)
        SELECT id, now(), now(), 'retry_wait', 5, 1, 'q', 't', 'k', '{}', 'null' FROM generate_series(1, 201000) AS id;
        DELETE FROM turnwise.tasks";
    harness.sql(churn).await;
    let _services = harness.start();
    let vacuumed = "SELECT pg_stat_get_vacuum_count('turnwise.tasks'::regclass) > 0";
    eventually("the table is vacuumed", async || {
        harness.sql(vacuumed).await[0].get(0)
    })
    .await;
}

#[tokio::test]
async fn a_cursor_is_good_up_to_the_last_one_given_even_if_its_event_is_gone() {
    let harness = Harness::new().await;
    harness.failed(job("a"), Failure::new("busy")).await;
    let last = harness.events(0, 10).await.unwrap().pop().unwrap().cursor;
    harness.sql("DELETE FROM turnwise.events").await;

    assert_eq!(harness.events(last, 10).await.unwrap(), []);
    let refusal = harness.events(last + 1, 10).await.unwrap_err();
    assert!(
        refusal.to_string().contains("past the log's end"),
        "{refusal}"
    );
}

#[tokio::test]
async fn completing_under_repeatable_read_works_unless_a_heartbeat_came_between() {
    let harness = Harness::new().await;
    harness.enqueue(&job("a")).await.unwrap();
    let lease = harness.take_one().await.lease();
    let begin = || (harness.pool()).begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");

    let mut overtaken = begin().await.unwrap();
    harness.heartbeat(lease, None).await.unwrap();
    let error = harness
        .complete_in(&mut overtaken, lease)
        .await
        .unwrap_err();
    assert!(
        error.is_transient() && error.to_string().contains("serialize"),
        "{error}"
    );
    overtaken.rollback().await.unwrap();

    let mut repeated = begin().await.unwrap();
    harness.complete_in(&mut repeated, lease).await.unwrap();
    repeated.commit().await.unwrap();
    assert_eq!(harness.task(lease.id).await.unwrap().state, TaskState::Done);
}

#[tokio::test]
async fn doctor_names_a_long_holder_of_a_queues_lock_and_not_of_the_applications() {
    let harness = alone().await;
    harness.enqueue(&job("a").queue("mail")).await.unwrap();
    // Every release derives the key like this.
    let hold = r"
        SELECT pg_backend_pid(), pg_advisory_xact_lock(1), pg_advisory_xact_lock(
            ('x' || left(encode(sha256('turnwise\000queue\000mail\000'), 'hex'), 16))::bit(64)::bigint)";
    let mut holder = harness.pool().begin().await.unwrap();
    let pid: i32 = sqlx::query_scalar(hold)
        .fetch_one(&mut *holder)
        .await
        .unwrap();

    let mut locks = Vec::new();
    eventually("doctor warns", async || {
        locks = harness.doctor().await.unwrap();
        locks.retain(|check| check.check == "locks");
        locks[0].status == Health::Warning
    })
    .await;
    let expected = format!("the lock of queue mail is held by pid {pid} ");
    assert!(
        locks.len() == 1 && locks[0].detail.starts_with(&expected),
        "{locks:#?}"
    );
}
