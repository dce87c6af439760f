//! The order in which a worker stops, and what a worker that dies leaves behind.

use std::future::ready;
use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::worker::Worker;
use turnwise::{Error, PolicySource, TaskState};

use super::{Calls, NEVER, Started, reaches, soon};
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn shutdown_releases_the_unstarted_and_waits_for_the_running() {
    let harness = Harness::new().await;
    let ids = harness.fill(job("a"), 3).await;
    let worker = Worker::new(&harness).concurrency(1).prefetch(1);
    let (mut worker, mut calls) = Calls::of(worker.shutdown_grace(NEVER));
    let running = calls.next().await;

    worker.ask_to_stop();

    let released = reaches(&harness, ids[1], TaskState::Ready).await;
    assert!(released.execution_id.is_some());
    assert_eq!(released.attempts, 0);
    running.succeed();
    worker.stop().await;
    assert_eq!(harness.task(ids[0]).await.unwrap().state, TaskState::Done);
    assert_eq!(harness.task(ids[2]).await.unwrap().execution_id, None);
    assert!(calls.0.is_empty());
}

#[tokio::test]
async fn shutdown_cancels_what_outlasts_its_grace() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    // Its own scan could offer the task again before it stops.
    let worker = Worker::new(&harness).services(false);
    let (worker, mut calls) = Calls::of(worker.shutdown_grace(Duration::ZERO));
    let running = calls.next().await;

    worker.stop().await;

    assert!(running.result.is_closed());
    let task = harness.task(id).await.unwrap();
    assert_eq!(task.state, TaskState::RetryWait);
    assert_eq!(task.last_error.unwrap(), "the worker shut down");
}

#[tokio::test]
async fn a_shutdown_spends_no_attempt_and_opens_no_retry_window() {
    let strict = r#"{"max_attempts": 1, "window": "1m"}"#;
    let harness = Harness::using(PolicySource::from(Builtin::RetryWindow).config(strict)).await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    for _deploy in 0..2 {
        let (worker, mut calls) = Calls::of(Worker::new(&harness).shutdown_grace(Duration::ZERO));
        let running = calls.next().await;
        assert_eq!(running.context.task().attempts, 1);

        worker.stop().await;
        harness.advance(120).await;
        harness.scan().await.unwrap();

        let task = harness.task(id).await.unwrap();
        assert_eq!((task.state, task.attempts), (TaskState::Ready, 0));
    }
    assert_eq!(
        harness.rows_in("tasks WHERE first_failed_at IS NULL").await,
        1
    );
}

#[tokio::test]
async fn a_claim_that_is_under_way_at_shutdown_strands_nothing() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let (claiming, mut in_claim) = tokio::sync::mpsc::unbounded_channel();
    let worker = Worker::new(&harness).eligible(move |_| {
        let (go_on, waiting) = tokio::sync::oneshot::channel::<()>();
        claiming.send(go_on).unwrap();
        async { waiting.await.is_err() }
    });
    let (mut worker, calls) = Calls::of(worker);
    let go_on = soon(in_claim.recv()).await;

    worker.ask_to_stop();
    drop(go_on);
    worker.stop().await;

    let task = harness.task(id).await.unwrap();
    assert!(task.execution_id.is_some());
    assert_eq!((task.state, task.attempts), (TaskState::Ready, 0));
    assert!(calls.0.is_empty());
}

#[tokio::test]
async fn dropping_a_worker_stops_its_handlers() {
    let harness = Harness::new().await;
    harness.enqueue(&job("a")).await.unwrap();
    let (worker, mut calls) = Calls::of(Worker::new(&harness));
    let mut running = calls.next().await;

    worker.running.abort();

    running.dropped().await;
    assert!(running.context.is_cancelled());
}

#[tokio::test]
async fn a_worker_whose_pool_is_closed_says_so() {
    let harness = Harness::new().await;
    let worker = Started::new(Worker::new(&harness).handle_others(|_| ready(Ok(()))));

    harness.pool().close().await;

    let ended = soon(worker.running).await.unwrap();
    assert!(
        matches!(ended, Err(Error::Database(sqlx::Error::PoolClosed))),
        "{ended:?}"
    );
}
