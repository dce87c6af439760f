//! The example of a server with its own tables.

#[path = "../../examples/own-table/server.rs"]
mod server;

use server::Server;
use sqlx::{AssertSqlSafe, Executor, PgPool, Postgres, Transaction};
use turnwise::Timestamp;
use turnwise::own_tables::{Order, ReadyTask, RetryScan, Settlement};
use turnwise::policy::{Builtin, Sandbox, SandboxLimits};

use super::private_pool;

/// Jobs numbered from 1, of which all have failed and the first `due` are due, in that order.
async fn failed_jobs(count: u32, due: u32) -> (Server, PgPool) {
    let pool = private_pool().await;
    pool.execute(server::SCHEMA).await.unwrap();
    let jobs = format!(
        "INSERT INTO nodes VALUES ('n'); INSERT INTO jobs (tenant, node) SELECT 'a', 'n' FROM generate_series(1, {count})"
    );
    pool.execute(AssertSqlSafe(jobs)).await.unwrap();
    let server = Server::new(pool.clone()).await.unwrap();
    for (id, _) in server.claim(count).await.unwrap() {
        assert!(matches!(
            server.fail(id).await.unwrap(),
            Settlement::Wait { .. }
        ));
    }
    let times = format!(
        "UPDATE job_retries SET retry_at = now() + job_id * interval '1 s'
             + CASE WHEN job_id <= {due} THEN interval '-1 h' ELSE interval '1 h' END"
    );
    pool.execute(AssertSqlSafe(times)).await.unwrap();
    (server, pool)
}

async fn lock_first_32(pool: &PgPool) -> Transaction<'static, Postgres> {
    let mut holder = pool.begin().await.unwrap();
    holder
        .execute("SELECT FROM jobs WHERE id <= 32 FOR UPDATE")
        .await
        .unwrap();
    holder
}

async fn ids(pool: &PgPool, select: &'static str) -> Vec<i64> {
    let mut ids: Vec<i64> = sqlx::query_scalar(select).fetch_all(pool).await.unwrap();
    ids.sort_unstable();
    ids
}

#[tokio::test]
async fn the_second_pass_gets_past_32_locked_jobs() {
    let (server, pool) = failed_jobs(33, 33).await;
    let holder = lock_first_32(&pool).await;

    assert_eq!(server.scan().await.unwrap().skipped, 32);
    assert_eq!(server.scan().await.unwrap().offered, 1);

    assert_eq!(
        ids(&pool, "SELECT id FROM jobs WHERE state = 'ready'").await,
        [33]
    );
    assert_eq!(
        ids(&pool, "SELECT job_id FROM job_retries").await,
        Vec::from_iter(1..=32)
    );
    holder.rollback().await.unwrap();
    assert_eq!(server.scan().await.unwrap().offered, 32);
}

#[tokio::test]
async fn expired_retries_park_behind_32_locked_jobs_on_an_offline_node() {
    let (server, pool) = failed_jobs(34, 32).await;
    let expire = "
        UPDATE nodes SET online = false;
        UPDATE jobs SET deadline = now() - interval '1 s' WHERE id = 33;
        UPDATE jobs SET first_failed_at = now() - interval '24 h 1 s' WHERE id = 34;
        UPDATE job_retries SET expires_at = now() - interval '1 s' WHERE job_id > 32;
        CREATE TABLE before AS TABLE jobs";
    pool.execute(expire).await.unwrap();
    let _holder = lock_first_32(&pool).await;

    server.scan().await.unwrap();
    assert_eq!(server.scan().await.unwrap().parked, 2);
    server.scan().await.unwrap();

    let parked = "SELECT id FROM jobs JOIN before USING (id, execution_id)
                  WHERE jobs.state = 'parked' AND jobs.reason = 'parked: retry window expired'";
    assert_eq!(ids(&pool, parked).await, [33, 34]);
    assert_eq!(
        ids(&pool, "SELECT job_id FROM job_events WHERE kind = 'parked'").await,
        [33, 34]
    );
    assert_eq!(
        ids(&pool, "SELECT job_id FROM job_retries").await,
        Vec::from_iter(1..=32)
    );
}

#[tokio::test]
async fn the_gate_defers_and_an_error_skips_only_its_own_job() {
    let (server, pool) = failed_jobs(3, 3).await;
    let trouble = "
        INSERT INTO nodes VALUES ('away', false);
        UPDATE jobs SET node = 'away' WHERE id = 2;
        ALTER TABLE jobs ADD CHECK (id <> 1 OR state <> 'ready')";
    pool.execute(trouble).await.unwrap();

    let report = server.scan().await.unwrap();

    assert_eq!((report.skipped, report.deferred, report.offered), (1, 1, 1));
    let deferred =
        "SELECT job_id FROM job_retries WHERE checked_at IS NULL AND retry_at < expires_at";
    assert_eq!(ids(&pool, deferred).await, [2]);
}

#[tokio::test]
async fn tenants_take_turns_even_when_the_policy_traps() {
    let sandbox = Sandbox::new(SandboxLimits::default()).unwrap();
    let broken = include_bytes!("../guests/broken-ordering.wasm");
    for (wasm, config) in [
        (Builtin::PhpCompat.wasm(), "{}"),
        (broken, r#"{"fault": "trap"}"#),
    ] {
        let order = Order::load(&sandbox, wasm, config).await.unwrap();
        let (now, rows) = (Timestamp::UNIX_EPOCH, vec!["a", " A", "a", "b", "b", ""]);
        let sorted = order.sort("jobs", now, rows, |key| {
            ReadyTask::new("job", now).fairness_key(key)
        });
        assert_eq!(sorted.await.unwrap(), ["a", "b", "", " A", "b", "a"]);
    }
}

#[tokio::test]
async fn a_policy_of_another_kind_is_refused() {
    let sandbox = Sandbox::new(SandboxLimits::default()).unwrap();
    let error = RetryScan::load(&sandbox, Builtin::FairShare.wasm(), "{}")
        .await
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "policy: must be a component with the retry interface, got `sharing`"
    );
}
