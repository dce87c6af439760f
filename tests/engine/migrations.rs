//! `migrate`: its transactions, its locks, its checksums and the stored functions.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, PgPool, Postgres, Row, Transaction};
use turnwise::{Claim, Engine, Selection};

use super::database::alone;
use crate::support::database::unique_schema;
use crate::support::harness::{Harness, builder, eventually, job, keys};

const OUTDATE_FUNCTIONS: &str = "UPDATE turnwise.turnwise_functions SET digest = 'other'";

const REPLACE_ENQUEUE: &str =
    "CREATE OR REPLACE FUNCTION turnwise.enqueue(task json) RETURNS bigint
                               LANGUAGE sql AS 'SELECT -1::bigint'";

async fn migrate(schema: &str) -> turnwise::Result<Engine> {
    builder(schema).await.migrate(true).build().await
}

async fn refusal(schema: &str) -> String {
    builder(schema).await.build().await.unwrap_err().to_string()
}

async fn enqueue_in_sql(harness: &Harness) -> i64 {
    harness
        .sql(r#"SELECT turnwise.enqueue('{"type": "job"}')"#)
        .await[0]
        .get(0)
}

#[tokio::test]
async fn each_migration_commits_alone_and_the_functions_with_the_last() {
    let harness = Harness::new().await;
    let transactions = "
        SELECT count(DISTINCT xmin::text) = count(*),
               (array_agg(xmin::text ORDER BY version DESC))[1]
                   = (SELECT xmin::text FROM pg_proc WHERE oid = 'turnwise.enqueue'::regproc)
        FROM turnwise.turnwise_migrations";
    let row = harness.sql(transactions).await.remove(0);
    assert_eq!((row.get(0), row.get(1)), (true, true));
}

#[tokio::test]
async fn a_migration_that_was_edited_after_it_ran_is_refused() {
    let harness = Harness::new().await;
    harness
        .sql("UPDATE turnwise.turnwise_migrations SET checksum = 'other' WHERE version = 2")
        .await;
    assert!(
        refusal(harness.schema())
            .await
            .contains("0002_fairness.sql differs")
    );
    assert!(migrate(harness.schema()).await.is_err());
}

#[tokio::test]
async fn changed_functions_are_installed_again_and_keep_grants_and_a_stopped_clock() {
    let harness = Harness::new().await;
    let stopped_at = harness.now().await.unwrap();
    harness.sql(REPLACE_ENQUEUE).await;
    harness
        .sql("GRANT EXECUTE ON FUNCTION turnwise.enqueue TO pg_monitor")
        .await;
    harness.sql(OUTDATE_FUNCTIONS).await;
    assert!(refusal(harness.schema()).await.contains("turnwise migrate"));

    migrate(harness.schema()).await.unwrap();
    assert_eq!(enqueue_in_sql(&harness).await, 1);
    let granted =
        "SELECT has_function_privilege('pg_monitor', 'turnwise.enqueue'::regproc, 'EXECUTE')";
    assert!(harness.sql(granted).await[0].get::<bool, _>(0));
    assert_eq!(harness.second_host().await.now().await.unwrap(), stopped_at);
}

#[tokio::test]
async fn a_later_releases_functions_are_left_in_place() {
    for later in [
        "UPDATE turnwise.turnwise_functions SET release = '{900, 0, 0}'",
        "INSERT INTO turnwise.turnwise_migrations VALUES (900, 'later', false)",
    ] {
        let harness = Harness::new().await;
        for sql in [REPLACE_ENQUEUE, OUTDATE_FUNCTIONS, later] {
            harness.sql(sql).await;
        }
        migrate(harness.schema()).await.unwrap();
        harness.second_host().await;
        assert_eq!(enqueue_in_sql(&harness).await, -1);

        harness
            .sql("UPDATE turnwise.turnwise_functions SET schema_name = 'original'")
            .await;
        assert!(
            refusal(harness.schema())
                .await
                .contains("with that release")
        );
    }
}

#[tokio::test]
async fn a_schema_under_another_name_is_refused_until_it_writes_to_itself() {
    let (harness, copy) = (Harness::new().await, unique_schema());
    harness
        .sql(&format!(
            "ALTER SCHEMA {} RENAME TO {copy}",
            harness.schema()
        ))
        .await;
    let original = migrate(harness.schema()).await.unwrap();
    assert!(refusal(&copy).await.contains("another name"));

    let copy = migrate(&copy).await.unwrap();
    copy.enqueue(&job("copy")).await.unwrap();
    assert_eq!(
        keys(&copy.tasks(&Selection::all()).await.unwrap()),
        ["copy"]
    );
    assert_eq!(original.tasks(&Selection::all()).await.unwrap(), []);
}

/// A database in which the next `migrate` needs `tasks` and then the tables `a`, `b` and `c`.
async fn with_a_migration_that_locks_tables() -> Harness {
    let harness = alone().await;
    harness.sql(OUTDATE_FUNCTIONS).await;
    let locks = "
        CREATE TABLE a (); CREATE TABLE b (); CREATE TABLE c ();
        CREATE FUNCTION lock_tables() RETURNS event_trigger LANGUAGE plpgsql
            AS 'BEGIN LOCK turnwise.tasks, public.a, public.b, public.c; END';
        CREATE EVENT TRIGGER locks ON ddl_command_end EXECUTE FUNCTION lock_tables()";
    harness.sql(locks).await;
    harness
}

fn pool_with_lock_timeout(harness: &Harness, timeout: &str) -> PgPool {
    let options = PgConnectOptions::clone(&harness.pool().connect_options());
    PgPoolOptions::new().connect_lazy_with(options.options([("lock_timeout", timeout)]))
}

async fn reading(harness: &Harness, table: &str) -> Transaction<'static, Postgres> {
    let mut reader = harness.pool().begin().await.unwrap();
    let read = format!("SET LOCAL application_name = 'report'; SELECT FROM {table}");
    sqlx::raw_sql(AssertSqlSafe(read))
        .execute(&mut *reader)
        .await
        .unwrap();
    reader
}

async fn until_someone_waits_for(harness: &Harness, table: &str) {
    let waits = format!(
        "SELECT FROM pg_locks JOIN pg_database AS d ON d.oid = database
         WHERE datname = current_database() AND relation = '{table}'::regclass AND NOT granted"
    );
    eventually("the migration waits", async || {
        !harness.sql(&waits).await.is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_migration_that_cannot_get_its_locks_gives_up_and_names_the_holder() {
    let harness = with_a_migration_that_locks_tables().await;
    let mut reader = reading(&harness, "b").await;
    let pid = sqlx::query_scalar("SELECT pg_backend_pid()");
    let pid: i32 = pid.fetch_one(&mut *reader).await.unwrap();

    let impatient = Engine::builder(pool_with_lock_timeout(&harness, "4s"));
    let error = impatient
        .migrate(true)
        .build()
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains(&format!("pid {pid} ")) && error.contains("application report"),
        "{error}"
    );
}

#[tokio::test]
async fn a_migration_that_waits_for_one_table_after_another_lets_claims_through() {
    let harness = with_a_migration_that_locks_tables().await;
    let mut readers = Vec::new();
    for table in ["a", "b", "c"] {
        readers.push((table, reading(&harness, table).await));
    }
    // No single wait reaches the migration's `lock_timeout`, but together they pass the claim's.
    let leave_one_by_one = async {
        for (table, reader) in readers {
            until_someone_waits_for(&harness, table).await;
            tokio::time::sleep(Duration::from_millis(900)).await;
            reader.commit().await.unwrap();
        }
    };
    let impatient = pool_with_lock_timeout(&harness, "2s");
    let read_tasks = async {
        until_someone_waits_for(&harness, "a").await;
        sqlx::raw_sql("SELECT FROM turnwise.tasks")
            .execute(&impatient)
            .await
    };
    let migration = Engine::builder(harness.pool().clone())
        .migrate(true)
        .build();
    let (migrated, read, ()) = tokio::join!(migration, read_tasks, leave_one_by_one);
    read.unwrap();
    assert_eq!(
        migrated.unwrap().claim(&Claim::default()).await.unwrap(),
        []
    );
}

#[tokio::test]
async fn in_a_deadlock_with_the_application_the_migration_gives_way() {
    let harness = with_a_migration_that_locks_tables().await;
    let mut application = reading(&harness, "a").await;
    let enqueue = async {
        until_someone_waits_for(&harness, "a").await;
        harness
            .enqueue_in(&mut application, &job("a"))
            .await
            .unwrap();
        application.commit().await.unwrap();
    };
    let migration = Engine::builder(harness.pool().clone())
        .migrate(true)
        .build();
    let (migrated, ()) = tokio::join!(migration, enqueue);
    assert_eq!(
        migrated
            .unwrap()
            .claim(&Claim::default())
            .await
            .unwrap()
            .len(),
        1
    );
}
