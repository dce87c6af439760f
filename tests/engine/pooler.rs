//! A real PgBouncer in transaction mode.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection};
use turnwise::cluster::Cluster;
use turnwise::policy::Builtin;
use turnwise::{Claim, Engine, EngineBuilder, Failure, Health, KeyChange, TaskState};

use crate::support::cli::{Running, finish, turnwise};
use crate::support::harness::{eventually, ids, job};

const PORT: u16 = 6432;

/// PgBouncer on a socket beside the server's, under the server's account.
struct Pooled {
    _pgbouncer: Running,
    cluster: Cluster,
}

impl Pooled {
    async fn start() -> Self {
        let cluster = Cluster::builder().durable(false).start().unwrap();
        let folder = cluster.socket_dir();
        let (config, users) = (folder.join("pgbouncer.ini"), folder.join("users"));
        let settings = format!(
            "[databases]\npostgres = host={folder} user=postgres\n\
             [pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = {PORT}\nauth_type = trust\nauth_file = {users}\n\
             pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n",
            folder = folder.display(),
            users = users.display(),
        );
        std::fs::write(&config, settings).unwrap();
        std::fs::write(&users, "\"postgres\" \"\"\n").unwrap();
        let owner = folder.metadata().unwrap();
        let mut command = Command::new("pgbouncer");
        command.env(
            "PATH",
            format!("{}:/usr/sbin", std::env::var("PATH").unwrap()),
        );
        let pooled = Self {
            _pgbouncer: Running::start(command.arg(config).uid(owner.uid()).gid(owner.gid())),
            cluster,
        };
        eventually("PgBouncer answers", async || {
            PgConnection::connect_with(&pooled.options()).await.is_ok()
        })
        .await;
        pooled
    }

    fn direct(&self) -> PgConnectOptions {
        self.cluster.url().parse().unwrap()
    }

    /// PgBouncer refuses start-up parameters that it does not know.
    fn options(&self) -> PgConnectOptions {
        self.direct().port(PORT).extra_float_digits(None)
    }

    fn builder(&self) -> EngineBuilder {
        Engine::builder(PgPoolOptions::new().connect_lazy_with(self.options())).migrate(true)
    }
}

async fn health(engine: &Engine, name: &str) -> Health {
    engine
        .doctor()
        .await
        .unwrap()
        .iter()
        .find(|check| check.check == name)
        .unwrap()
        .status
}

#[tokio::test]
async fn everything_works_by_polling() {
    let pooled = Pooled::start().await;
    let (host, producer) = tokio::join!(pooled.builder().build(), pooled.builder().build());
    let (host, producer) = (host.unwrap(), producer.unwrap());
    let _services = host.start();
    assert_eq!(health(&host, "notifications").await, Health::Warning);
    producer
        .set_key(&KeyChange::new("*").max_running(5))
        .await
        .unwrap();

    let waiting = Claim::default().wait(Duration::from_secs(120));
    for policy in [Builtin::FairShare, Builtin::PhpCompat] {
        producer.use_policy(policy).await.unwrap();
        let mut transaction = producer.pool().begin().await.unwrap();
        let id = producer
            .enqueue_in(&mut transaction, &job("a").unique_key("u"))
            .await
            .unwrap();
        let (first, _) = tokio::join!(host.claim(&waiting), transaction.commit());
        let failure = Failure::new("no").retry_after(Duration::ZERO);
        host.fail(first.unwrap()[0].lease(), failure).await.unwrap();
        let again = host.claim(&waiting).await.unwrap();
        assert_eq!(ids(&again), [id]);
        host.heartbeat(again[0].lease(), None).await.unwrap();
        assert_eq!(
            host.complete(again[0].lease()).await.unwrap().state,
            TaskState::Done
        );
    }

    let url = pooled.cluster.url().replace("5432/", &format!("{PORT}/"));
    for words in ["migrate", "enqueue", "claim"] {
        let mut command = turnwise();
        command.args([
            words,
            "--json",
            "--schema",
            "commands",
            "--database-url",
            &url,
        ]);
        assert!(!finish(&mut command, r#"{"type": "t"}"#).items().is_empty());
    }
}

#[tokio::test]
async fn a_direct_connection_brings_wake_ups_back() {
    let pooled = Pooled::start().await;
    let never = Duration::from_hours(1);
    let host = pooled
        .builder()
        .direct_connection(pooled.direct())
        .poll_interval(never)
        .build()
        .await
        .unwrap();
    let producer = pooled.builder().build().await.unwrap();
    let _services = host.start();
    assert_eq!(health(&host, "notifications").await, Health::Ok);
    for _ in 0..3 {
        let (claim, task) = (Claim::default().wait(Duration::from_secs(120)), job("a"));
        let enqueue_later = async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            producer.enqueue(&task).await.unwrap()
        };
        let (claimed, id) = tokio::join!(host.claim(&claim), enqueue_later);
        assert_eq!(ids(&claimed.unwrap()), [id]);
    }
}
