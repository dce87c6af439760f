//! A streaming replica, and the steps by which it takes a primary's place.

use sqlx::{Connection, Executor, PgConnection};
use tokio::task::block_in_place;
use turnwise::Timestamp;
use turnwise::cluster::{Cluster, ClusterBuilder};

use super::harness::eventually;

pub fn replica_of(primary: &Cluster, settings: ClusterBuilder) -> Cluster {
    block_in_place(|| settings.replica_of(primary).start()).unwrap()
}

/// A planned switchover, which loses no commit. The old primary keeps its sessions, read-only.
pub async fn switch_over(primary: &Cluster, replica: &Cluster) {
    let position = fence(primary).await;
    let mut standby = connect(replica).await;
    eventually("the replica has caught up", async || {
        let caught_up = sqlx::query_scalar("SELECT pg_last_wal_replay_lsn() >= $1::pg_lsn");
        caught_up
            .bind(&position)
            .fetch_one(&mut standby)
            .await
            .unwrap()
    })
    .await;
    promote(replica).await;
}

/// Whatever the replica has not yet received is lost.
pub async fn promote(replica: &Cluster) {
    let promotion = sqlx::query_scalar::<_, bool>("SELECT pg_promote()");
    assert!(
        promotion
            .fetch_one(&mut connect(replica).await)
            .await
            .unwrap()
    );
}

/// Ends all writing, and returns the position in the log after the last write.
async fn fence(primary: &Cluster) -> String {
    let mut admin = connect(primary).await;
    for statement in [
        "ALTER SYSTEM SET default_transaction_read_only = on",
        "SELECT pg_reload_conf()",
    ] {
        admin.execute(statement).await.unwrap();
    }
    // A new session starts only after the server has told all the others.
    eventually("the server is read-only", async || {
        let setting =
            sqlx::query_scalar("SELECT current_setting('transaction_read_only')::boolean");
        setting
            .fetch_one(&mut connect(primary).await)
            .await
            .unwrap()
    })
    .await;
    let now = sqlx::query_scalar("SELECT clock_timestamp()");
    let fenced_at: Timestamp = now.fetch_one(&mut admin).await.unwrap();
    eventually("older transactions have ended", async || {
        let older = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
                     WHERE backend_type = 'client backend' AND xact_start < $1";
        let ended = sqlx::query(older)
            .bind(fenced_at)
            .fetch_all(&mut admin)
            .await;
        ended.unwrap().is_empty()
    })
    .await;
    // This commit flushes the asynchronous ones before it.
    let flush = "BEGIN READ WRITE; SELECT pg_logical_emit_message(true, 'fence', ''); COMMIT";
    admin.execute(flush).await.unwrap();
    let position = sqlx::query_scalar("SELECT pg_current_wal_flush_lsn()::text");
    position.fetch_one(&mut admin).await.unwrap()
}

async fn connect(cluster: &Cluster) -> PgConnection {
    PgConnection::connect(cluster.url()).await.unwrap()
}
