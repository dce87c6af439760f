//! Waiting for a task to end.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::JoinHandle;
use turnwise::{Completion, Engine, Error, Failure, Selection, Task, TaskState};

use super::{NEVER, json};
use crate::support::harness::{Harness, eventually, job};

fn wait_for(engine: &Engine, id: i64) -> JoinHandle<turnwise::Result<Task>> {
    let engine = engine.clone();
    tokio::spawn(async move { engine.wait_for(id, NEVER).await })
}

/// Ends when some host has looked for tasks that have ended.
async fn polled(harness: &Harness) {
    let looks = format!(
        "SELECT FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND query LIKE '%/* tasks/live */%{}%'",
        harness.schema()
    );
    let has_looked = async || !harness.sql(&looks).await.is_empty();
    eventually("a host has looked", has_looked).await;
}

#[tokio::test]
async fn many_waiters_on_another_host_each_hear_of_their_own_task() {
    let harness = Harness::new().await;
    let ids = harness.fill(job("a"), 4).await;
    let (tasks, other) = (harness.take(4).await, harness.second_host().await);
    let waiters = |id| join_all((0..50).map(|_| wait_for(&other, id)));
    let [done, parked, cancelled] = [0, 1, 2].map(|place| waiters(ids[place]));
    let running = wait_for(&other, ids[3]);
    polled(&harness).await;

    let completion = Completion::new().result(json("42"));
    harness
        .complete_with(tasks[0].lease(), completion)
        .await
        .unwrap();
    let failure = Failure::new("no").permanent();
    harness.fail(tasks[1].lease(), failure).await.unwrap();
    harness
        .cancel(&Selection::all().ids([ids[2]]))
        .await
        .unwrap();

    for (waiters, state, result) in [
        (done, TaskState::Done, Some(json("42"))),
        (parked, TaskState::Parked, None),
        (cancelled, TaskState::Cancelled, None),
    ] {
        for heard in waiters.await {
            let task = heard.unwrap().unwrap();
            assert_eq!((task.state, &task.result), (state, &result));
        }
    }
    assert!(!running.is_finished());
}

#[tokio::test]
async fn a_wait_that_runs_out_gives_the_task_as_it_stands() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    for wait in [0, 120].map(Duration::from_millis) {
        let task = harness.wait_for(id, wait).await.unwrap();
        assert_eq!(task.state, TaskState::Ready);
    }
    let unknown = harness.wait_for(404, NEVER).await;
    assert!(matches!(unknown, Err(Error::NotFound(404))));
    let endless = harness.wait_for(id, Duration::MAX).await;
    assert!(endless.unwrap_err().to_string().starts_with("wait: "));
}

#[tokio::test]
async fn without_retention_a_waiter_hears_that_the_task_is_gone() {
    let harness = Harness::with(|builder| builder.retention(Duration::ZERO)).await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let lease = harness.take_one().await.lease();
    let waiter = wait_for(&harness.second_host().await, id);
    polled(&harness).await;

    harness.complete(lease).await.unwrap();
    assert!(matches!(waiter.await.unwrap(), Err(Error::NotFound(_))));
}
