//! What Citus asks of Turnwise, on plain servers that are made to ask the same.

use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Executor, PgPool};
use turnwise::cluster::Cluster;
use turnwise::worker::Worker;
use turnwise::{Engine, Error, NewTask};

use super::Calls;
use crate::support::cli::{finish, turnwise};

async fn server(setting: &str, value: &str) -> (Cluster, PgPool) {
    let cluster = Cluster::builder().durable(false).setting(setting, value);
    let cluster = cluster.start().unwrap();
    let pool = PgPool::connect(cluster.url()).await.unwrap();
    (cluster, pool)
}

async fn migrated(pool: &PgPool, schema: &str) -> turnwise::Result<Engine> {
    let builder = Engine::builder(pool.clone()).schema(schema).migrate(true);
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled-policies");
    builder.compile_cache(cache).build().await
}

#[tokio::test]
async fn a_session_of_citus_can_prepare_an_enqueue_and_its_tasks_run_once_it_commits() {
    let (cluster, pool) = server("max_prepared_transactions", "3").await;
    let engine = migrated(&pool, "turnwise").await.unwrap();
    let options: PgConnectOptions = cluster.url().parse().unwrap();
    let options = options.application_name("citus_internal gpid=10000012345");
    let citus = PgPool::connect_with(options).await.unwrap();
    for (refused, notifying) in [
        ("enqueue", r#"turnwise.enqueue('{"type": "never"}')"#),
        ("announce", "turnwise.announce('probe')"),
    ] {
        let prepare = |name: &str| {
            AssertSqlSafe(format!(
                "BEGIN; SELECT {notifying}; PREPARE TRANSACTION '{name}'"
            ))
        };
        // Postgres sends a refusal before it frees the name and the slot, so each has its own.
        let refusal = pool.execute(prepare(refused)).await.unwrap_err();
        assert!(refusal.to_string().contains("NOTIFY"), "{refusal}");
        citus.execute(prepare("order")).await.unwrap();
        citus.execute("ROLLBACK PREPARED 'order'").await.unwrap();
    }
    let (worker, mut calls) = Calls::of(Worker::new(&engine));

    let prepare = r#"
        BEGIN;
        SELECT turnwise.enqueue('{"type": "prepared"}'), turnwise.enqueue_all('[{"type": "prepared"}]');
        PREPARE TRANSACTION 'order'"#;
    citus.execute(prepare).await.unwrap();
    // Claims go past the prepared tasks, and must come back for them.
    engine.enqueue(&NewTask::new("later")).await.unwrap();
    let later = calls.next().await;
    assert_eq!(later.context.task().task_type, "later");
    later.succeed();
    citus.execute("COMMIT PREPARED 'order'").await.unwrap();

    for _ in 0..2 {
        let call = calls.next().await;
        assert_eq!(call.context.task().task_type, "prepared");
        call.succeed();
    }
    worker.stop().await;
}

#[tokio::test]
async fn the_manuals_function_writes_its_row_and_its_task() {
    let (_cluster, pool) = server("max_connections", "20").await;
    let engine = migrated(&pool, "turnwise").await.unwrap();
    let page = include_str!("../../docs/scaling.md");
    let example = page.split("```sql").nth(1).unwrap().split("```").next();
    pool.execute(example.unwrap()).await.unwrap();

    let order = sqlx::query_scalar("SELECT place_order(42, 1, 9.90)");
    let task = engine
        .task(order.fetch_one(&pool).await.unwrap())
        .await
        .unwrap();

    assert_eq!((task.class(), task.payload.as_json()), ("42", "1"));
    assert_eq!(pool.fetch_all("TABLE orders").await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_migration_keeps_its_ddl_to_the_node() {
    let (_cluster, pool) = server("citus.enable_ddl_propagation", "on").await;
    let like_a_worker = "
        CREATE FUNCTION refuse_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF current_setting('citus.enable_ddl_propagation')::boolean THEN
                RAISE 'operation is not allowed on this node';
            END IF;
        END $$;
        CREATE EVENT TRIGGER like_a_worker ON ddl_command_start EXECUTE FUNCTION refuse_ddl()";
    pool.execute(like_a_worker).await.unwrap();

    migrated(&pool, "turnwise").await.unwrap();

    // The application's connections are as they were.
    let refusal = pool.execute("CREATE SCHEMA app").await.unwrap_err();
    assert!(refusal.to_string().contains("on this node"), "{refusal}");
}

#[tokio::test]
async fn a_distributed_schema_is_refused() {
    let (cluster, pool) = server("allow_system_table_mods", "on").await;
    let running = migrated(&pool, "turnwise").await.unwrap();
    let catalog = "
        CREATE SCHEMA empty;
        CREATE VIEW pg_catalog.pg_dist_schema AS
        SELECT oid AS schemaid, 1 AS colocationid FROM pg_namespace WHERE nspname IN ('turnwise', 'empty')";
    pool.execute(catalog).await.unwrap();

    let cause = "is distributed by Citus";
    for refusal in [
        Engine::builder(pool.clone()).build().await.unwrap_err(),
        migrated(&pool, "turnwise").await.unwrap_err(),
        migrated(&pool, "empty").await.unwrap_err(),
        running.doctor().await.unwrap_err(),
    ] {
        let names_it = matches!(&refusal, Error::Schema(why) if why.contains(cause));
        assert!(names_it, "{refusal}");
    }
    let doctor = finish(
        turnwise().args(["doctor", "--json", "--database-url", cluster.url()]),
        "",
    );
    doctor.refused(1, &["1 of the checks failed"]);
    assert!(doctor.stdout.contains(cause), "{doctor:?}");
    migrated(&pool, "local").await.unwrap();
}
