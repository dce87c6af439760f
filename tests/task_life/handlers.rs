//! What a Rust handler can say, and what stops it.

use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use turnwise::worker::{Context, Worker};
use turnwise::{NewTask, TaskState};

use super::{NEVER, json, seconds};
use crate::support::harness::{Harness, eventually, job};

fn start(worker: Worker) -> AbortOnDropHandle<turnwise::Result<()>> {
    AbortOnDropHandle::new(tokio::spawn(worker.run(pending())))
}

#[tokio::test]
async fn a_handler_snoozes_goes_on_from_its_progress_and_gives_a_result() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a").max_attempts(1)).await.unwrap();
    let began = harness.now().await.unwrap();
    let worker = Worker::new(&harness).handle("job", async |(): (), context: Context| {
        let progress = context.task().progress.as_ref();
        match progress.map_or(Ok(0), |pages| pages.parse::<u32>())? {
            3 => context.set_result("three pages")?,
            pages => {
                context.set_progress(&(pages + 1))?;
                context.snooze(seconds(10));
            }
        }
        Ok(())
    });

    let drained = harness.clock.drain(&worker, NEVER).await.unwrap();
    assert_eq!((drained.completed, drained.failed), (1, 0));
    assert_eq!(harness.now().await.unwrap(), began + seconds(30));
    let task = harness.task(id).await.unwrap();
    assert_eq!(
        (task.result, task.attempts),
        (Some(json(r#""three pages""#)), 1)
    );
}

#[tokio::test]
async fn a_worker_records_each_result_with_its_task_and_fails_one_that_is_too_large() {
    let harness = Harness::new().await;
    let ids = harness.fill(job("a"), 30).await;
    let large = harness
        .enqueue(&NewTask::new("large").max_attempts(1))
        .await
        .unwrap();
    let worker = Worker::new(&harness)
        .handle("job", async |(): (), context: Context| {
            context.set_result(&context.task().id)?;
            if context.task().id % 5 == 0 {
                context.commit(context.engine().begin().await?).await?;
            }
            Ok(())
        })
        .handle("large", async |(): (), context: Context| {
            Ok(context.set_result(&"x".repeat(1 << 20))?)
        });
    let _worker = start(worker);

    for id in ids {
        let task = harness.wait_for(id, NEVER).await.unwrap();
        assert_eq!(task.result, Some(json(&id.to_string())));
    }
    let error = harness.wait_for(large, NEVER).await.unwrap().last_error;
    assert!(error.unwrap().starts_with("result: must be at most"));
}

#[tokio::test]
async fn progress_shows_long_before_a_heartbeat_is_due() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let worker = Worker::new(&harness).lease(NEVER);
    let _worker = start(worker.handle_others(async |context: Context| {
        context.set_progress(&[1, 2])?;
        pending().await
    }));
    let shows = async || harness.task(id).await.unwrap().progress == Some(json("[1,2]"));
    eventually("the progress shows", shows).await;
}

#[tokio::test]
async fn the_tasks_own_timeout_stops_its_handler() {
    // The database's clock stands still, so it is the worker that ends the execution.
    let harness = Harness::new().await;
    let task = job("a").timeout(Duration::from_millis(300)).max_attempts(1);
    let id = harness.enqueue(&task).await.unwrap();
    let worker = Worker::new(&harness).timeout(NEVER);
    let _worker = start(worker.handle_others(|_| pending()));

    let task = harness.wait_for(id, seconds(120)).await.unwrap();
    assert_eq!(task.state, TaskState::Parked);
    assert_eq!(task.last_error.unwrap(), "timed out after 300ms");
    assert_eq!(task.error_kind.unwrap(), "timed-out");
}

#[tokio::test]
async fn a_workers_heartbeats_stop_at_the_timeout() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a").timeout(NEVER)).await.unwrap();
    let claimed_at = harness.now().await.unwrap();
    let worker = Worker::new(&harness).lease(NEVER - seconds(60));
    let (started, mut contexts) = mpsc::unbounded_channel();
    let _worker = start(worker.handle_others(move |context| {
        started.send(context).unwrap();
        pending()
    }));
    let context = contexts.recv().await.unwrap();

    harness.advance(600).await;
    // New progress brings a heartbeat.
    context.set_progress(&1).unwrap();
    let task = async || harness.task(id).await.unwrap();
    eventually("a heartbeat", async || task().await.progress.is_some()).await;
    assert_eq!(task().await.lease_expires_at, Some(claimed_at + NEVER));
}
