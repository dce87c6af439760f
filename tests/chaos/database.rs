//! The run's Postgres, which the fleet reaches through a proxy, as it would a managed one.

use sqlx::PgPool;
use sqlx::postgres::PgConnectOptions;
use tokio::task::block_in_place;
use turnwise::cluster::{Cluster, ClusterBuilder};

use crate::support::proxy::Proxy;
use crate::support::replica::{replica_of, switch_over};

pub struct Database {
    pub proxy: Proxy,
    /// The operator's way to the primary, past the proxy and its faults.
    pub pool: PgPool,
    primary: Cluster,
    /// The primary before the last switchover. It stays up, so that sessions stay on it.
    former: Option<Cluster>,
}

impl Database {
    pub async fn start() -> Self {
        let primary = block_in_place(|| settings().start()).unwrap();
        Self {
            proxy: Proxy::to(primary.url()).await,
            pool: PgPool::connect_lazy_with(as_operator(&primary)),
            primary,
            former: None,
        }
    }

    /// Whatever was not yet written to the log is lost.
    pub fn crash(&self) {
        block_in_place(|| self.primary.restart()).unwrap();
    }

    pub async fn switch_over(&mut self) {
        let replica = replica_of(&self.primary, settings());
        switch_over(&self.primary, &replica).await;
        self.proxy.lead_to(replica.url());
        self.pool.set_connect_options(as_operator(&replica));
        let former = std::mem::replace(&mut self.primary, replica);

        let evict = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity \
                     WHERE application_name = 'operator'";
        let on_former = PgPool::connect(former.url()).await.unwrap();
        sqlx::raw_sql(evict).execute(&on_former).await.unwrap();
        block_in_place(|| self.former = Some(former));
    }
}

fn settings() -> ClusterBuilder {
    Cluster::builder()
        // Silent connections keep their sessions for a while.
        .setting("max_connections", "300")
        // A commit that did not wait for the log stays at risk for as long as Postgres allows.
        .setting("wal_writer_delay", "10s")
        // A replica is copied, and a crash recovered from, sooner with a short log.
        .setting("max_wal_size", "64MB")
        .setting("min_wal_size", "32MB")
}

fn as_operator(cluster: &Cluster) -> PgConnectOptions {
    let options: PgConnectOptions = cluster.url().parse().unwrap();
    options.application_name("operator")
}
