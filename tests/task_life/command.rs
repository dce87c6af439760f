//! What `turnwise work` passes to and from its command.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use sqlx::Row;
use turnwise::{NewTask, TaskState};

use super::{AWKWARD, json, seconds};
use crate::support::cli::{Cli, Running};
use crate::support::harness::{Harness, eventually, job};

const PATIENCE: Duration = Duration::from_secs(120);

fn work(harness: &Harness, script: &str) -> Command {
    let schema = harness.schema().into();
    let mut command = Cli { schema }.command("work -- sh -c");
    command.arg(script);
    command
}

#[tokio::test]
async fn a_command_snoozes_and_then_gives_a_result_and_a_cost() {
    let harness = Harness::new().await;
    let id = harness
        .enqueue(&job("a").metadata(json(AWKWARD)))
        .await
        .unwrap();
    let script = r#"
        echo "$TURNWISE_RESULT_FILE"
        if [ -z "$TURNWISE_TASK_PROGRESS" ]; then
            echo half way >"$TURNWISE_PROGRESS_FILE"
            echo 1m >"$TURNWISE_SNOOZE_FILE"
        else
            printf %s "$TURNWISE_TASK_METADATA" >"$TURNWISE_RESULT_FILE"
            echo 42 >"$TURNWISE_COST_FILE"
        fi"#;
    let mut worker = Running::start(&mut work(&harness, script));
    let file = worker.next_line();

    let later = harness.now().await.unwrap() + seconds(60);
    let is_snoozed = async || harness.task(id).await.unwrap().available_at == later;
    eventually("it is snoozed", is_snoozed).await;
    assert!(!Path::new(&file).parent().unwrap().exists());
    harness.advance(60).await;
    let task = harness.wait_for(id, PATIENCE).await.unwrap();
    assert_eq!(task.progress, Some(json(r#""half way""#)));
    assert_eq!((task.result, task.attempts), (Some(json(AWKWARD)), 1));
    let cost = harness.sql("SELECT cost FROM turnwise.finished").await;
    assert_eq!(cost[0].get::<i64, _>(0), 42);
}

#[tokio::test]
async fn progress_shows_while_the_command_runs_and_a_timeout_stops_it() {
    let harness = Harness::new().await;
    let short = job("a").timeout(Duration::from_millis(200)).max_attempts(1);
    let ids = harness.enqueue_all(&[short, job("a")]).await.unwrap();
    let script = r#"echo '{"rows": 5}' >"$TURNWISE_PROGRESS_FILE"; exec sleep 600"#;
    let folder = tempfile::tempdir().unwrap();
    let _worker = Running::start(work(&harness, script).env("TMPDIR", folder.path()));

    let stopped = harness.wait_for(ids[0], PATIENCE).await.unwrap();
    assert_eq!(stopped.last_error.unwrap(), "timed out after 200ms");
    let progress = Some(json(r#"{"rows": 5}"#));
    let shows = async || harness.task(ids[1]).await.unwrap().progress == progress;
    eventually("the progress shows", shows).await;
}

#[tokio::test]
async fn a_report_that_cannot_be_kept_parks_the_task_and_says_why() {
    let harness = Harness::new().await;
    let script = r#"case $TURNWISE_TASK_TYPE in
        cut) echo '{"a":' >"$TURNWISE_RESULT_FILE";;
        large) head -c 2000000 /dev/zero >"$TURNWISE_RESULT_FILE";;
        soon) echo soon >"$TURNWISE_SNOOZE_FILE";;
    esac"#;
    let _worker = Running::start(&mut work(&harness, script));
    for (name, words) in [
        ("cut", "result: must be JSON"),
        ("large", "result: must be at most 1048576 bytes"),
        ("soon", "snooze: must be a duration"),
    ] {
        let id = harness.enqueue(&NewTask::new(name)).await.unwrap();
        let task = harness.wait_for(id, PATIENCE).await.unwrap();
        assert_eq!(task.state, TaskState::Parked);
        let error = task.last_error.unwrap();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn trace_context_reaches_the_command_and_the_span_unless_it_is_unfit() {
    const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let harness = Harness::new().await;
    let traced = |parent| job("a").metadata(json(&format!(r#"{{"traceparent": "{parent}"}}"#)));
    let ids = harness
        .enqueue_all(&[traced(r"a\u0000b"), traced(PARENT)])
        .await
        .unwrap();
    // The bad cost makes the handler log something.
    let mut command = work(
        &harness,
        r#"echo "[$TRACEPARENT]"; echo x >"$TURNWISE_COST_FILE""#,
    );
    let log = tempfile::NamedTempFile::new().unwrap();
    let stderr = File::create(&log).unwrap().into();
    let mut worker = Running::with_log(command.env_remove("TRACEPARENT"), stderr);

    assert_eq!(worker.next_line(), "[]");
    assert_eq!(worker.next_line(), format!("[{PARENT}]"));
    harness.wait_for(ids[1], PATIENCE).await.unwrap();
    let log = std::fs::read_to_string(&log).unwrap();
    let span = format!(
        r#"task{{id={} queue="default" type="job" key="a" attempt=1 traceparent="{PARENT}"}}"#,
        ids[1]
    );
    assert!(log.contains(&span), "{log}");
}

#[tokio::test]
async fn without_a_folder_for_its_files_a_command_runs_all_the_same() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let mut command = work(&harness, r#"[ -z "$TURNWISE_RESULT_FILE" ]"#);
    let folder = tempfile::tempdir().unwrap();
    let _worker = Running::start(command.env("TMPDIR", folder.path().join("missing")));
    let task = harness.wait_for(id, PATIENCE).await.unwrap();
    assert_eq!(task.state, TaskState::Done);
}
