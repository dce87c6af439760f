//! Idle workers start tasks without polling: every engine here polls once an hour.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::worker::Worker;
use turnwise::{Engine, NewTask};

use super::{Calls, NEVER, Started};
use crate::support::harness::{Harness, builder, eventually, job};
use crate::support::proxy::Proxy;

/// Starts a worker, and returns once a task from another host has woken it.
pub(super) async fn idle_worker(engine: &Engine, other: &Engine, queue: &str) -> (Started, Calls) {
    let (worker, mut calls) = Calls::of(Worker::new(engine).queue(queue));
    for _ in 0..3 {
        let id = other.enqueue(&job("a").queue(queue)).await.unwrap();
        calls.next().await.succeed();
        super::reaches(other, id, turnwise::TaskState::Done).await;
    }
    (worker, calls)
}

#[tokio::test]
async fn the_longest_queue_name_and_5000_tenants_wake_a_worker() {
    let harness = Harness::with(|builder| builder.poll_interval(NEVER)).await;
    let (other, queue) = (harness.second_host().await, "🦀".repeat(128));
    let (mut worker, mut calls) = idle_worker(&harness, &other, &queue).await;

    let tenant = |number| job(&format!("{number:064}")).queue(&queue);
    let tasks: Vec<NewTask> = (0..5000).map(tenant).collect();
    let ids = other.enqueue_all(&tasks).await.unwrap();

    assert_eq!(calls.next().await.id(), ids[0]);
    worker.ask_to_stop();
    worker.running.abort();
}

#[tokio::test]
async fn a_delayed_task_starts_when_it_is_due() {
    let harness = Harness::with(|builder| builder.poll_interval(NEVER)).await;
    harness.clock.clone().resume().await.unwrap();
    let (worker, mut calls) = idle_worker(&harness, &harness, "default").await;

    let delayed = job("a").delay(Duration::from_millis(700));
    let id = harness.enqueue(&delayed).await.unwrap();

    let call = calls.next().await;
    assert_eq!(call.id(), id);
    assert!(call.context.task().available_at <= harness.now().await.unwrap());
    call.succeed();
    worker.stop().await;
}

/// A worker whose listener alone goes through the proxy.
async fn listening_through(proxy: &Proxy, other: &Harness) -> (Started, Calls) {
    let engine = builder(other.schema()).await.host_name("listener");
    let engine = engine
        .poll_interval(NEVER)
        .direct_connection(proxy.options());
    idle_worker(&engine.build().await.unwrap(), other, "default").await
}

async fn swap_policy(other: &Harness) {
    let binding = other.use_policy(Builtin::FairShare).await.unwrap();
    eventually("the listener's host runs the new policy", async || {
        let hosts = other.hosts().await.unwrap();
        hosts
            .iter()
            .any(|host| host.host == "listener" && host.revision == binding.revision)
    })
    .await;
}

#[tokio::test]
async fn a_dropped_listener_backs_off_and_misses_nothing() {
    let (other, proxy) = (Harness::new().await, Proxy::start().await);
    let (worker, mut calls) = listening_through(&proxy, &other).await;

    proxy.refuse();
    swap_policy(&other).await;
    let tries = proxy.refusals(4).await;
    let id = other.enqueue(&job("a")).await.unwrap();
    proxy.accept();

    // A slow machine only makes the pauses longer.
    assert!(
        tries[3] - tries[2] >= Duration::from_millis(400),
        "{tries:?}"
    );
    let call = calls.next().await;
    assert_eq!(call.id(), id);
    call.succeed();
    worker.stop().await;
}

#[tokio::test]
async fn a_silent_listener_is_replaced_and_misses_nothing() {
    let (other, proxy) = (Harness::new().await, Proxy::start().await);
    let (worker, mut calls) = listening_through(&proxy, &other).await;

    proxy.silence();
    swap_policy(&other).await;
    let id = other.enqueue(&job("a")).await.unwrap();

    let call = calls.next().await;
    assert_eq!(call.id(), id);
    call.succeed();
    worker.stop().await;
}
