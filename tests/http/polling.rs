//! Long polls.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use sqlx::postgres::PgPoolOptions;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use turnwise::Engine;
use turnwise::http::Api;

use super::{CLAIMS, Client};
use crate::support::database::database_url;
use crate::support::harness::{Harness, eventually, ids, job};

/// A host with two connections, which counts how often it has used one.
struct Counted {
    engine: Engine,
    uses: Arc<AtomicUsize>,
}

impl Counted {
    async fn beside(harness: &Harness) -> Self {
        let uses = Arc::new(AtomicUsize::new(0));
        let counter = uses.clone();
        let pool = PgPoolOptions::new()
            .max_connections(2)
            .after_release(move |_, _| {
                counter.fetch_add(1, Ordering::Relaxed);
                Box::pin(async { Ok(true) })
            });
        let pool = pool.connect(database_url()).await.unwrap();
        let engine = Engine::builder(pool)
            .schema(harness.schema())
            .build()
            .await
            .unwrap();
        Client::of(&engine).claim(json!({})).await;
        Self { engine, uses }
    }

    fn uses(&self) -> usize {
        self.uses.load(Ordering::Relaxed)
    }

    /// Starts long polls, and returns once they have asked the database.
    async fn start_polls(&self, api: &Client, count: usize) -> Vec<TcpStream> {
        let mut polls = Vec::new();
        for _ in 0..count {
            polls.push(api.start_long_poll().await);
        }
        // Their first tries may share one use. The second use from now is a later one, since they wait.
        let before = self.uses();
        eventually("the polls wait", async || self.uses() > before + 1).await;
        polls
    }
}

pub(super) async fn claimed_by(mut poll: TcpStream) -> Vec<i64> {
    let mut reply = String::new();
    poll.read_to_string(&mut reply).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    let body: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
    crate::support::cli::ids(body["tasks"].as_array().unwrap())
}

#[tokio::test]
async fn a_thousand_idle_polls_share_two_connections_and_one_query() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let harness = Harness::new().await;
    let host = Counted::beside(&harness).await;
    let api = Client::of(&host.engine);
    let polls = host.start_polls(&api, 1000).await;

    // Were each to poll by itself, this would see 2,000.
    eventually("the polls are quiet", async || {
        let before = host.uses();
        tokio::time::sleep(Duration::from_secs(2)).await;
        host.uses() - before <= 4
    })
    .await;
    api.get("/healthz").await.ok();

    let enqueued = harness.fill(job("a"), 1000).await;
    let mut claimed = BTreeSet::new();
    for poll in polls {
        claimed.extend(claimed_by(poll).await);
    }
    assert_eq!(claimed, BTreeSet::from_iter(enqueued));
}

#[tokio::test]
async fn a_poll_that_finds_nothing_returns_no_tasks() {
    let engine = Harness::new().await;
    assert!(
        Client::of(&engine)
            .claim(json!({"wait": "50ms"}))
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn a_client_that_disconnects_loses_no_task() {
    let harness = Harness::new().await;
    let host = Counted::beside(&harness).await;
    let api = Client::of(&host.engine);
    for mut poll in host.start_polls(&api, 5).await {
        poll.shutdown().await.unwrap();
        assert_eq!(
            poll.read(&mut [0]).await.unwrap(),
            0,
            "the server hangs up too"
        );
    }
    // The clock stands still, so a task that went to a closed connection would never come back.
    let enqueued = host.engine.enqueue_all(&[job("a")]).await.unwrap();
    let claimed = api.claim(json!({"wait": "1m"})).await;
    assert_eq!(
        (&claimed[0]["id"], &claimed[0]["attempts"]),
        (&json!(enqueued[0]), &json!(1))
    );
}

#[tokio::test]
async fn a_client_that_disconnects_in_mid_claim_gives_its_task_back() {
    let harness = Harness::new().await;
    let enqueued = harness.fill(job("a"), 1).await;
    let mut blocker = harness.pool().begin().await.unwrap();
    sqlx::query(harness.in_schema("LOCK turnwise.tasks"))
        .execute(&mut *blocker)
        .await
        .unwrap();

    let mut poll = Client::of(&harness).start_long_poll().await;
    let waiters =
        "SELECT FROM pg_locks WHERE NOT granted AND relation = 'turnwise.tasks'::regclass";
    eventually("the claim is under way", async || {
        !harness.sql(waiters).await.is_empty()
    })
    .await;
    poll.shutdown().await.unwrap();
    assert_eq!(
        poll.read(&mut [0]).await.unwrap(),
        0,
        "the server hangs up too"
    );
    blocker.commit().await.unwrap();

    let released = "SELECT FROM turnwise.tasks WHERE state = 'ready' AND execution_id IS NOT NULL AND attempts = 0";
    eventually("the task is released", async || {
        !harness.sql(released).await.is_empty()
    })
    .await;
    assert_eq!(ids(&harness.take(1).await), enqueued);
}

#[tokio::test]
async fn shutdown_ends_polls_but_still_takes_outcomes() {
    let harness = Harness::new().await;
    let host = Counted::beside(&harness).await;
    let (stop, stopped) = oneshot::channel();
    let api =
        Client::serving(Api::new(host.engine.clone()).shutdown(async { stopped.await.unwrap() }));
    harness.fill(job("a"), 1).await;
    let running = api.claim(json!({})).await.remove(0);
    let polls = host.start_polls(&api, 3).await;

    stop.send(()).unwrap();
    for poll in polls {
        assert!(claimed_by(poll).await.is_empty());
    }
    api.post(CLAIMS, json!({})).await.problem(503, "stopping");
    api.report(&running, "complete", json!({})).await.ok();
}
