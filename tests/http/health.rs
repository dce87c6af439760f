//! What `/healthz` and the log say while the database answers but cannot do its work.

use std::process::Stdio;

use serde_json::json;

use super::{Client, Served, TASKS, serve_command};
use crate::support::cli::Running;
use crate::support::database::database_url;
use crate::support::harness::{Harness, eventually, job};

/// Makes each write to `tasks` fail as it does when the table cannot grow.
const FILL_DISK: &str = "
    CREATE FUNCTION turnwise.no_space() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
    CREATE TRIGGER no_space BEFORE INSERT OR UPDATE ON turnwise.tasks
    FOR EACH ROW EXECUTE FUNCTION turnwise.no_space()";

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_shows_in_health_and_once_in_the_log() {
    let (harness, log) = (
        Harness::new().await,
        tempfile::NamedTempFile::new().unwrap(),
    );
    let mut command = serve_command();
    command.args([
        "--database-url",
        database_url(),
        "--schema",
        harness.schema(),
    ]);
    let process = Running::with_log(&mut command, Stdio::from(log.reopen().unwrap()));
    let server = Served::once_listening(process);
    let api = &server.client;
    harness.sql(FILL_DISK).await;

    for _ in 0..20 {
        let reply = api.post(TASKS, json!({"tasks": [{"type": "t"}]})).await;
        reply.problem(503, "try again");
    }
    api.get("/healthz").await.problem(503, "disk is full");
    api.get("/livez").await.ok();
    let log = std::fs::read_to_string(log.path()).unwrap();
    assert_eq!(log.matches("No space left").count(), 1, "{log}");
}

#[tokio::test]
async fn a_service_that_keeps_failing_shows_until_it_works_again() {
    let harness = Harness::new().await;
    let (api, _services) = (Client::of(&harness), harness.start());
    harness.failed(job("a"), "busy".into()).await;
    api.get("/healthz").await.ok();

    harness
        .sql("ALTER TABLE turnwise.retries RENAME TO mislaid")
        .await;
    eventually("health fails", async || {
        api.get("/healthz").await.status != 200
    })
    .await;
    assert_eq!(
        api.get("/healthz").await.problem(503, "poll")["code"],
        "unhealthy"
    );

    harness
        .sql("ALTER TABLE turnwise.mislaid RENAME TO retries")
        .await;
    eventually("health returns", async || {
        api.get("/healthz").await.status == 200
    })
    .await;
}

#[tokio::test]
async fn a_schema_that_is_renamed_under_a_host_shows_until_it_is_back() {
    let harness = Harness::new().await;
    let (api, schema) = (Client::of(&harness), harness.schema());
    harness
        .sql(&format!("ALTER SCHEMA {schema} RENAME TO {schema}_old"))
        .await;
    api.get("/healthz").await.problem(503, "tables");
    harness
        .sql(&format!("ALTER SCHEMA {schema}_old RENAME TO {schema}"))
        .await;
    api.get("/healthz").await.ok();
}
