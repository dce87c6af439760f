//! The example workers, against the real server.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};
use turnwise::worker::Worker;
use turnwise::{NewTask, Payload, Selection, TaskState};

use super::{Served, serve_command};
use crate::support::cli::{Running, finish};
use crate::support::database::database_url;
use crate::support::harness::{Harness, eventually};

const PYTHON: [&str; 2] = ["python3", "python-worker/worker.py"];
const PHP: [&str; 2] = ["php", "php-worker/worker.php"];

fn example([program, script]: [&str; 2]) -> Command {
    let mut command = Command::new(program);
    command.arg(format!("{}/examples/{script}", env!("CARGO_MANIFEST_DIR")));
    command
}

fn serve(engine: &Harness) -> Served {
    let mut command = serve_command();
    command.args([
        "--database-url",
        database_url(),
        "--schema",
        engine.schema(),
    ]);
    Served::start(command.env("TURNWISE_WORKER_TOKEN", "work"))
}

fn start(worker: [&str; 2], server: &Served, lease_seconds: &str) -> Running {
    let mut running = Running::start(example(worker).envs([
        ("TURNWISE_URL", server.client.url.as_str()),
        ("TURNWISE_WORKER_TOKEN", "work"),
        ("TURNWISE_QUEUE", "default"),
        ("LEASE_SECONDS", lease_seconds),
        ("no_proxy", "127.0.0.1"),
    ]));
    assert_eq!(running.next_line(), "working on default");
    running
}

fn sleep(ms: u32) -> NewTask {
    NewTask::new("sleep").payload(Payload::new(&json!({"ms": ms})).unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn rust_python_and_php_drain_one_queue_fairly() {
    let engine = Harness::fair().await;
    engine.clock.clone().resume().await.unwrap();
    engine.pause_queue("default").await.unwrap();
    engine.fill(sleep(20).fairness_key("flood"), 120).await;
    engine
        .fill(sleep(20).fairness_key("heavy").fairness_weight(3), 90)
        .await;
    engine.fill(sleep(20).fairness_key("light"), 30).await;

    let server = serve(&engine);
    let mut examples = [PYTHON, PHP].map(|worker| start(worker, &server, "60"));
    let by_rust = Arc::new(AtomicUsize::new(0));
    let counter = by_rust.clone();
    let rust = Worker::new(&engine)
        .concurrency(1)
        .handle("sleep", move |_: Value, _| {
            counter.fetch_add(1, Ordering::Relaxed);
            async {
                tokio::time::sleep(Duration::from_millis(20)).await;
                Ok(())
            }
        });
    engine.resume_queue("default").await.unwrap();
    let drained = eventually("the queue is empty", async || {
        engine.rows_in("tasks").await == 0
    });
    rust.run(drained).await.unwrap();

    let mut records = engine.task_records("default", 0, 1000).await.unwrap();
    assert_eq!(records.len(), 240);
    assert!(records.iter().all(|record| record.failures == 0));
    records.sort_by_key(|record| record.started_at);
    for (key, due) in [("flood", 20), ("heavy", 60), ("light", 20)] {
        let started = records[..100]
            .iter()
            .filter(|record| record.fairness_key.as_deref() == Some(key))
            .count();
        assert!(
            started.abs_diff(due) <= 4,
            "{key} had {started} of the first 100"
        );
    }
    assert!(by_rust.load(Ordering::Relaxed) > 0);
    for worker in &mut examples {
        kill(worker.pid(), Signal::SIGTERM).unwrap();
    }
    for worker in &mut examples {
        assert!(worker.child.wait().unwrap().success());
        assert!(worker.next_line().ends_with(" done"));
    }
}

async fn heartbeats_and_survives_a_lost_lease_and_a_failure(worker: [&str; 2]) {
    let engine = Harness::new().await;
    let server = serve(&engine);
    let tasks = [sleep(600_000), NewTask::new("sleep"), sleep(1)];
    let ids = engine.enqueue_all(&tasks).await.unwrap();
    let mut worker = start(worker, &server, "2");

    let expiry = async || engine.task(ids[0]).await.unwrap().lease_expires_at;
    eventually("the first task runs", async || expiry().await.is_some()).await;
    let first = expiry().await;
    engine.advance(1).await;
    eventually("a heartbeat extends its lease", async || {
        expiry().await > first
    })
    .await;

    engine
        .cancel(&Selection::all().ids([ids[0]]))
        .await
        .unwrap();
    for (id, state) in ids.iter().zip(["lost", "retry_wait", "done"]) {
        assert_eq!(worker.next_line(), format!("{id} {state}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn python_heartbeats_and_survives_a_lost_lease_and_a_failure() {
    heartbeats_and_survives_a_lost_lease_and_a_failure(PYTHON).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn php_heartbeats_and_survives_a_lost_lease_and_a_failure() {
    heartbeats_and_survives_a_lost_lease_and_a_failure(PHP).await;
}

#[tokio::test]
async fn php_enqueues_only_if_its_own_transaction_commits() {
    let engine = Harness::new().await;
    let order = |quantity| {
        let mut command = example(["php", "php-worker/order.php"]);
        command
            .args(["acme", quantity])
            .env("DATABASE_URL", database_url())
            .env("TURNWISE_SCHEMA", engine.schema());
        // The example's own table goes into this test's schema too.
        finish(
            command.env("PGOPTIONS", format!("-c search_path={}", engine.schema())),
            "",
        )
    };
    order("0").refused(1, &["check constraint"]);
    assert_eq!(engine.rows_in("tasks").await, 0);

    let task = engine
        .task(order("2").text().trim().parse().unwrap())
        .await
        .unwrap();
    assert_eq!((task.state, task.class()), (TaskState::Ready, "acme"));
    assert_eq!(engine.rows_in("example_orders").await, 1);
}
