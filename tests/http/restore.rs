//! An older dump takes the schema's place under a running `serve`.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use turnwise::KeyChange;

use super::Served;
use crate::support::cli::finish;
use crate::support::database::database_url;
use crate::support::harness::{Harness, job};

/// Runs one of Postgres's own programs on the tests' server.
fn run(program: &str, arguments: &[&str], input: &str) -> String {
    let folder = PathBuf::from(std::env::var_os("TURNWISE_PG_BIN").unwrap_or_default());
    let mut command = Command::new(folder.join(program));
    finish(command.args(arguments).arg(database_url()), input).text()
}

/// The host has followed `lost` changes that the dump lacks. One more is made after the restore.
async fn a_pause_governs_the_next_claim(lost: u16) {
    let harness = Harness::new().await;
    let schema = harness.schema();
    harness.enqueue_all(&[job("a"), job("b")]).await.unwrap();
    let dump = run("pg_dump", &["--schema", schema], "");
    let server = Served::on(database_url(), schema);
    for weight in 1..=lost {
        let change = KeyChange::new("c").weight(weight + 1);
        harness.set_key(&change).await.unwrap();
    }
    assert_eq!(server.client.claim(json!({"max": 2})).await.len(), 2);

    let restore = format!("ALTER SCHEMA {schema} RENAME TO {schema}_old;\n{dump}");
    let options = [
        "--no-psqlrc",
        "--single-transaction",
        "--file=-",
        "--set=ON_ERROR_STOP=1",
    ];
    run("psql", &options, &restore);
    let (operator, pause) = (
        harness.second_host().await,
        KeyChange::new("a").paused(true),
    );
    operator.set_key(&pause).await.unwrap();

    let claimed = server.client.claim(json!({"max": 2})).await;
    assert_eq!(
        Vec::from_iter(claimed.iter().map(|task| &task["fairness_key"])),
        ["b"]
    );
    server
        .client
        .report(&claimed[0], "complete", json!({}))
        .await
        .ok();
}

#[tokio::test(flavor = "multi_thread")]
async fn when_the_deployments_revision_has_gone_back() {
    a_pause_governs_the_next_claim(3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn when_another_change_has_taken_the_revision_that_the_host_knows() {
    a_pause_governs_the_next_claim(1).await;
}
