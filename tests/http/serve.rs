//! `turnwise serve`: starting, settings and stopping.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::json;

use super::polling::claimed_by;
use super::{CLAIMS, Served, TASKS, send, serve_command};
use crate::support::cli::{Running, finish, turnwise};
use crate::support::database::{database_url, unique_schema};
use crate::support::harness::{Harness, eventually};

#[test]
fn without_a_database_it_names_both_ways_forward() {
    finish(&mut serve_command(), "").refused(2, &["DATABASE_URL", "--dev"]);
}

#[test]
fn without_tokens_it_refuses_any_address_but_loopback() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        let refused = finish(turnwise().args(["serve", "--listen", address]), "");
        refused.refused(2, &["loopback", "TURNWISE_ADMIN_TOKEN"]);
    }
    finish(turnwise().args(["serve", "--listen", "7420"]), "")
        .refused(2, &["an address and a port"]);
}

#[tokio::test]
async fn servers_that_start_together_on_an_empty_database_all_come_up() {
    let mut command = serve_command();
    command.args([
        "--database-url",
        database_url(),
        "--schema",
        &unique_schema(),
    ]);
    let starting = [(); 3].map(|()| Running::start(&mut command));
    for server in starting.map(Served::once_listening) {
        server.client.get("/healthz").await.ok();
    }
}

#[test]
fn told_not_to_migrate_it_refuses_an_empty_database() {
    let mut command = serve_command();
    command.args([
        "--no-migrate",
        "--database-url",
        database_url(),
        "--schema",
        &unique_schema(),
    ]);
    finish(&mut command, "").refused(1, &["migrate"]);
}

#[tokio::test]
async fn it_runs_the_scan_and_ends_its_polls_on_sigterm() {
    let engine = Harness::new().await;
    let server = Served::on(database_url(), engine.schema());
    let api = server.client.clone();
    api.post(TASKS, json!({"tasks": [{"type": "t"}]}))
        .await
        .ok();
    api.claim(json!({"lease": "1s"})).await;
    eventually("the expired lease is retried", async || {
        engine.advance(2).await;
        api.claim(json!({"lease": "1h"}))
            .await
            .first()
            .is_some_and(|task| task["attempts"] == 2)
    })
    .await;

    let poll = api.start_long_poll().await;
    assert!(api.claim(json!({"wait": "500ms"})).await.is_empty());
    assert!(server.stop(Signal::SIGTERM).await.success());
    assert!(claimed_by(poll).await.is_empty());
    assert!(engine.hosts().await.unwrap().is_empty());
}

#[tokio::test]
async fn the_data_of_dev_survives_a_restart() {
    let folder = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o755))
        .tempdir_in("/tmp")
        .unwrap();
    let mut command = serve_command();
    command.args(["--dev", "--data-dir"]).arg(folder.path());
    let first = Served::start(&mut command);
    let url = first.announcement["database_url"].as_str().unwrap();
    let enqueued = finish(
        turnwise().args(["enqueue", "--json", "--database-url", url]),
        r#"{"type": "t"}"#,
    )
    .items();
    assert!(first.stop(Signal::SIGINT).await.success());

    let second = Served::start(&mut command);
    assert_eq!(
        second.client.claim(json!({})).await[0]["id"],
        enqueued[0]["id"]
    );
    assert!(second.stop(Signal::SIGTERM).await.success());
}

#[tokio::test]
async fn flags_override_variables_which_override_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let settings = format!(
        "\u{feff}database_url = '{}'\r\nschema = '{}'\r\nworker-token = 'file'\r\nno_migrate = false\r\n\
         max_wait = '1s'\r\nmax_request_tasks = 1\r\nmax_claim_tasks = 1\r\n",
        database_url(),
        unique_schema()
    );
    fs::write(&file, settings).unwrap();
    let mut command = serve_command();
    command
        .arg("--config")
        .arg(file.path())
        .args(["--max-claim-tasks", "3"]);
    command
        .env("TURNWISE_MAX_CLAIM_TASKS", "2")
        .env("TURNWISE_MAX_REQUEST_TASKS", "2");
    let server = Served::start(&mut command);
    let post = async |path, body| {
        send(
            server
                .client
                .request(Method::POST, path)
                .bearer_auth("file")
                .json(&body),
        )
        .await
    };

    server
        .client
        .post(CLAIMS, json!({}))
        .await
        .problem(401, "token");
    post(CLAIMS, json!({"wait": "2s"}))
        .await
        .problem(400, "at most 1s");
    post(TASKS, json!({"tasks": [1, 2, 3]}))
        .await
        .problem(413, "at most 2 tasks");
    post(CLAIMS, json!({"max": 4})).await.problem(400, "1 to 3");
}

#[test]
fn a_bad_settings_file_is_refused_without_showing_its_secrets() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (settings, phrase) in [
        ("max_wiat = '1s'", "unknown setting `max_wiat`"),
        ("max_wait = 'soon'", "a duration such as"),
        ("dev = 'yes'", "true or false"),
        ("\nadmin_token = hunter2", "line 2"),
    ] {
        fs::write(&file, settings).unwrap();
        let refused = finish(serve_command().arg("--config").arg(file.path()), "");
        refused.refused(2, &[phrase, file.path().to_str().unwrap()]);
        assert!(!refused.stderr.contains("hunter2"));
    }
}
