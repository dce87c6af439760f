//! Which handler runs, when, and what its ending does to the task.

use std::future::{pending, ready};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use turnwise::worker::{Context, Worker};
use turnwise::{Failure, NewTask, Payload, TaskState};

use super::{Calls, Started, reaches};
use crate::support::harness::{Harness, eventually, job};

#[derive(Deserialize)]
struct Number {
    text: String,
}

#[tokio::test]
async fn each_way_that_a_handler_ends_is_recorded() {
    let harness = Harness::new().await;
    let parse = |json| NewTask::new("parse").payload(Payload::from_json(json).unwrap());
    let tasks = [
        NewTask::new("unhandled"),
        parse(r#"{"text": "12"}"#),
        parse(r#"{"text": "twelve"}"#),
        parse(r#"{"digits": 12}"#),
        NewTask::new("panic"),
        NewTask::new("refuse"),
    ];
    let ids = harness.enqueue_all(&tasks).await.unwrap();
    let worker = Worker::new(&harness)
        .concurrency(1)
        .handle("parse", |number: Number, _| async move {
            number.text.parse::<u8>()?;
            Ok(())
        })
        .handle("panic", |(), _| async { panic!("out of {}", "paper") })
        .handle("refuse", |(), _| {
            ready(Err(Failure::new("no such account").permanent()))
        });
    let worker = Started::new(worker);

    reaches(&harness, ids[1], TaskState::Done).await;
    for (id, state, error) in [
        (ids[2], TaskState::RetryWait, "invalid digit"),
        (ids[3], TaskState::Parked, "missing field `text`"),
        (ids[4], TaskState::RetryWait, "panicked: out of paper"),
        (ids[5], TaskState::Parked, "no such account"),
    ] {
        let task = reaches(&harness, id, state).await;
        assert!(
            task.last_error.as_ref().unwrap().contains(error),
            "{task:?}"
        );
    }
    worker.stop().await;
    assert_eq!(harness.task(ids[0]).await.unwrap().execution_id, None);
}

#[tokio::test]
async fn tasks_start_in_claim_order_within_the_concurrency() {
    let harness = Harness::new().await;
    let later = harness.fill(job("a"), 6).await;
    let urgent = harness.fill(job("a").priority(0), 2).await;
    let (worker, mut calls) = Calls::of(Worker::new(&harness).concurrency(2).prefetch(3));

    let (first, mut second) = (calls.next().await, calls.next().await);
    assert_eq!([first.id(), second.id()], *urgent);
    assert_eq!(harness.rows_in("tasks WHERE state = 'leased'").await, 5);
    for id in later {
        assert!(calls.0.is_empty());
        second.succeed();
        second = calls.next().await;
        assert_eq!(second.id(), id);
    }
    first.succeed();
    second.succeed();
    worker.stop().await;
    assert_eq!(harness.rows_in("tasks").await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_workers_run_a_backlog_exactly_once() {
    let harness = Harness::fair().await;
    let mut ids = harness.fill(job("a"), 3000).await;
    ids.extend(harness.fill(job("b"), 2000).await);
    let ran = Arc::new(Mutex::new(Vec::new()));
    let record = ran.clone();
    let worker = Worker::new(&harness).handle("job", move |(), context: Context| {
        record.lock().unwrap().push(context.task().id);
        ready(Ok(()))
    });
    let eager = Started::new(worker.clone().concurrency(50).prefetch(2000));
    let lingering = Started::new(worker.linger(Duration::from_millis(2)).services(false));

    eventually("all are done", async || harness.rows_in("tasks").await == 0).await;
    eager.stop().await;
    lingering.stop().await;
    ran.lock().unwrap().sort_unstable();
    assert_eq!(*ran.lock().unwrap(), ids);
}

#[tokio::test]
async fn a_handler_that_times_out_may_clean_up_and_still_fails() {
    let harness = Harness::new().await;
    let tidy = harness.enqueue(&NewTask::new("tidy")).await.unwrap();
    let worker = Worker::new(&harness).timeout(Duration::from_millis(20));
    let tidying = worker.clone().cancel_grace(super::NEVER);
    let tidying = Started::new(tidying.handle("tidy", |(), context: Context| async move {
        context.cancelled().await;
        context.engine().enqueue(&NewTask::new("stuck")).await?;
        Ok(())
    }));
    let stuck = Started::new(worker.handle("stuck", |(), _| pending()));

    for id in [tidy, tidy + 1] {
        let task = reaches(&harness, id, TaskState::RetryWait).await;
        assert_eq!(task.last_error.unwrap(), "timed out after 20ms");
    }
    assert_eq!(
        harness.rows_in("retries WHERE cause = 'timed-out'").await,
        2
    );
    tidying.stop().await;
    stuck.stop().await;
}

#[tokio::test]
async fn a_prefetched_task_never_starts_after_its_deadline() {
    let harness = Harness::new().await;
    let short = Duration::from_millis(50);
    let tasks = [job("a"), job("a").expires_in(short), job("a")];
    let ids = harness.enqueue_all(&tasks).await.unwrap();
    let (worker, mut calls) = Calls::of(Worker::new(&harness).concurrency(1).prefetch(2));

    let first = calls.next().await;
    tokio::time::sleep(short).await;
    harness.advance(1).await;
    first.succeed();

    let next = calls.next().await;
    assert_eq!(next.id(), ids[2]);
    next.succeed();
    let late = reaches(&harness, ids[1], TaskState::Parked).await;
    assert_eq!(
        (late.attempts, &*late.reason.unwrap()),
        (0, "parked: deadline passed")
    );
    worker.stop().await;
}

#[tokio::test]
async fn one_outcome_that_cannot_be_written_loses_no_other() {
    let harness = Harness::new().await;
    let ids = harness.fill(job("a"), 10).await;
    let poison = format!("ALTER TABLE turnwise.finished ADD CHECK (id <> {})", ids[4]);
    harness.sql(&poison).await;
    let (worker, mut calls) = Calls::of(Worker::new(&harness));

    let mut running = Vec::new();
    for _ in &ids {
        running.push(calls.next().await);
    }
    running.into_iter().for_each(|call| call.succeed());
    worker.stop().await;

    assert_eq!(harness.rows_in("finished").await, 9);
    assert_eq!(harness.task(ids[4]).await.unwrap().state, TaskState::Leased);
}

#[tokio::test]
async fn bad_settings_are_named() {
    let harness = Harness::new().await;
    let bare = Worker::new(&harness);
    let worker = || bare.clone().handle_others(|_| ready(Ok(())));
    for (worker, field) in [
        (bare.clone(), "handlers"),
        (worker().concurrency(0), "concurrency"),
        (worker().queue(""), "queue"),
        (worker().lease(Duration::ZERO), "lease"),
        (worker().timeout(Duration::MAX), "timeout"),
        (worker().cancel_grace(Duration::MAX), "cancel_grace"),
    ] {
        let error = worker.run(pending()).await.unwrap_err();
        assert!(error.to_string().starts_with(field), "{error}");
    }
}
