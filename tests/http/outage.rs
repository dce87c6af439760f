//! While the database is away, requests get 503; afterwards the server carries on by itself.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, UnixStream};
use tokio::sync::watch;
use turnwise::cluster::Cluster;
use turnwise::http::Api;

use super::{CLAIMS, Client, Served, TASKS};
use crate::support::harness::{Harness, eventually, job};
use crate::support::pooler::Pooled;

/// Relays a loopback port to the cluster. While frozen, it accepts connections and passes nothing.
async fn relay(cluster: &Cluster, frozen: Arc<watch::Sender<bool>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "postgres://postgres@{}/postgres",
        listener.local_addr().unwrap()
    );
    let socket = cluster.socket_dir().join(".s.PGSQL.5432");
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = UnixStream::connect(&socket).await.unwrap();
            let mut frozen = frozen.subscribe();
            tokio::spawn(async move {
                let mut copying = std::pin::pin!(copy_bidirectional(&mut client, &mut server));
                loop {
                    let flowing = !*frozen.borrow_and_update();
                    tokio::select! {
                        biased;
                        _ = frozen.changed() => {}
                        _ = &mut copying, if flowing => return,
                    }
                }
            });
        }
    });
    url
}

/// Takes the database away during a long poll, and brings it back.
async fn survives(api: &Client, take_away: impl FnOnce(), bring_back: impl FnOnce()) {
    let tasks = json!({"tasks": [{"type": "t"}]});
    let id = api.post(TASKS, tasks.clone()).await.ok()["ids"][0].take();
    let (poll, ()) = tokio::join!(
        api.post("/v1/queues/idle/claims", json!({"wait": "5m"})),
        async {
            api.get("/healthz").await.ok();
            take_away();
        }
    );
    let (health, page, metrics, enqueue, claim) = tokio::join!(
        api.get("/healthz"),
        api.get("/v1/events"),
        api.get("/metrics"),
        api.post("/v1/queues/other/tasks", tasks),
        api.post("/v1/queues/other/claims", json!({})),
    );
    for reply in [poll, health, page, enqueue, claim] {
        reply.problem(503, "try again");
        assert_eq!(reply.headers["retry-after"], "1");
    }
    api.get("/livez").await.ok();
    assert!(
        metrics.text.contains("turnwise_database_up 0"),
        "{metrics:?}"
    );

    bring_back();
    eventually("the task is claimed", async || {
        let reply = api.post(CLAIMS, json!({"request_id": "after"})).await;
        reply.status != 503 && reply.ok()["tasks"][0]["id"] == id
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_crashes() {
    let cluster = Cluster::builder().durable(false).start().unwrap();
    let server = Served::on(cluster.url(), "turnwise");
    survives(
        &server.client,
        || cluster.stop().unwrap(),
        || cluster.start().unwrap(),
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_goes_silent() {
    let cluster = Cluster::builder().durable(false).start().unwrap();
    let frozen = Arc::new(watch::Sender::new(false));
    let server = Served::on(&relay(&cluster, frozen.clone()).await, "turnwise");
    let freeze = |on| _ = frozen.send_replace(on);
    survives(&server.client, || freeze(true), || freeze(false)).await;
}

#[tokio::test]
async fn a_request_that_waits_for_a_lock_is_no_outage_until_its_timeout() {
    let engine = Harness::new().await;
    let ids = engine.fill(job("a"), 1).await;
    let task = Client::of(&engine).claim(json!({})).await.remove(0);
    let _lock = engine.hold(&ids).await;
    let api = Client::serving(Api::new(engine.clone()).request_timeout(Duration::from_secs(2)));
    api.report(&task, "complete", json!({}))
        .await
        .problem(503, "more than 2s");
}

#[tokio::test]
async fn a_pooler_with_no_connection_free_is_no_outage() {
    let pooled = Pooled::start().await;
    let engine = pooled.builder().build().await.unwrap();
    let api = Client::of(&engine);
    let keep_busy = async {
        // By now the server has asked once whether the database is there.
        tokio::time::sleep(Duration::from_millis(1500)).await;
        let sleep = || sqlx::raw_sql("SELECT pg_sleep(6)").execute(engine.pool());
        tokio::try_join!(sleep(), sleep(), sleep()).unwrap();
        engine.enqueue(&job("a")).await.unwrap()
    };
    let (tasks, id) = tokio::join!(api.claim(json!({"wait": "1m"})), keep_busy);
    assert_eq!(tasks[0]["id"], id);
}
