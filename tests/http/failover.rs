//! A real replica takes the primary's place under a running host.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use tokio::time::timeout;
use turnwise::cluster::{Cluster, ClusterBuilder};
use turnwise::{Claim, Engine, Health};

use super::{Client, Served, TASKS};
use crate::support::harness::{eventually, job};
use crate::support::proxy::Proxy;
use crate::support::replica::{promote, replica_of, switch_over};

/// What docs/operations.md promises. It is a sum of timeouts, and needs no fast machine.
const RECOVERY: Duration = Duration::from_secs(20);

fn quick() -> ClusterBuilder {
    Cluster::builder().durable(false)
}

async fn engine_on(pool: PgPool) -> Engine {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled-policies");
    let builder = Engine::builder(pool).migrate(true).compile_cache(cache);
    builder.build().await.unwrap()
}

/// Fails unless `attempt` succeeds in time.
async fn recovers(attempt: impl AsyncFnMut() -> bool) {
    timeout(RECOVERY, eventually("it works again", attempt))
        .await
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn each_kind_of_call_leaves_the_sessions_that_a_switchover_made_read_only() {
    let primary = quick().start().unwrap();
    let proxy = Proxy::to(primary.url()).await;
    // A host for each call, so that none recovers by another's failure.
    let host = async || {
        let pool = PgPoolOptions::new().max_connections(4);
        let engine = engine_on(pool.connect_lazy_with(proxy.options())).await;
        try_join_all((0..4).map(|_| engine.pool().acquire()))
            .await
            .unwrap();
        engine
    };
    let (producer, worker, probed) = (host().await, host().await, host().await);
    let api = Client::of(&probed);
    let id = producer.enqueue(&job("a")).await.unwrap();

    let replica = replica_of(&primary, quick());
    switch_over(&primary, &replica).await;
    api.get("/healthz").await.problem(503, "read-only");
    let checks = probed.doctor().await.unwrap();
    let writes = checks.iter().find(|check| check.check == "writes");
    assert_eq!(writes.unwrap().status, Health::Failed);
    proxy.lead_to(replica.url());

    recovers(async || producer.enqueue(&job("a")).await.is_ok()).await;
    let claim = Claim::default();
    recovers(async || {
        worker
            .claim(&claim)
            .await
            .is_ok_and(|tasks| tasks[0].id == id)
    })
    .await;
    recovers(async || api.get("/healthz").await.status == 200).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_with_two_hosts_follows_the_one_that_takes_writes() {
    let primary = quick().start().unwrap();
    let replica = replica_of(&primary, quick());
    let [first, second] = [&replica, &primary].map(|cluster| cluster.socket_dir().display());
    let url = format!(
        "postgresql://postgres@/postgres?host={first},{second}&target_session_attrs=read-write"
    );
    let server = Served::on(&url, "turnwise");
    let enqueue = async || {
        server
            .client
            .post(TASKS, json!({"tasks": [{"type": "t"}]}))
            .await
    };
    enqueue().await.ok();

    switch_over(&primary, &replica).await;

    recovers(async || enqueue().await.status == 200).await;
    assert_eq!(server.client.claim(json!({"max": 9})).await.len(), 2);
}

/// A host on a primary, and a replica that has the schema but will hear of nothing more.
struct Lagging {
    api: Client,
    engine: Engine,
    proxy: Proxy,
    primary: Cluster,
    replica: Cluster,
}

impl Lagging {
    async fn start() -> Self {
        let primary = quick().start().unwrap();
        let proxy = Proxy::to(primary.url()).await;
        let engine = engine_on(PgPool::connect_lazy_with(proxy.options())).await;
        let replica = replica_of(&primary, quick());
        promote(&replica).await;
        Self {
            api: Client::of(&engine),
            engine,
            proxy,
            primary,
            replica,
        }
    }

    async fn fail_over(&self) {
        self.primary.stop().unwrap();
        self.proxy.lead_to(self.replica.url());
        recovers(async || self.api.get("/healthz").await.status == 200).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_lossy_failover_ids_repeat_but_an_old_lease_or_cursor_is_refused() {
    let lagging = Lagging::start().await;
    let Lagging { api, engine, .. } = &lagging;
    let lost = engine.enqueue_all(&[job("a"), job("a")]).await.unwrap();
    let claimed = api.claim(json!({"max": 2})).await;
    api.report(&claimed[1], "complete", json!({})).await.ok();
    let cursor = api.get("/v1/events").await.ok()["cursor"].take();

    lagging.fail_over().await;

    assert_eq!(engine.enqueue(&job("b")).await.unwrap(), lost[0]);
    assert_eq!(api.claim(json!({})).await[0]["id"], claimed[0]["id"]);
    api.report(&claimed[0], "complete", json!({}))
        .await
        .problem(409, "lost lease");
    let page = api.get(&format!("/v1/events?after={cursor}")).await;
    assert_eq!(page.problem(400, "past the log's end")["field"], "after");
}
