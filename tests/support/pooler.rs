//! A real PgBouncer in transaction mode.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection};
use turnwise::cluster::Cluster;
use turnwise::{Engine, EngineBuilder};

use super::cli::Running;
use super::harness::eventually;

pub const PORT: u16 = 6432;

/// PgBouncer with three connections to `cluster`, in its socket folder and under its account.
pub fn pgbouncer(cluster: &Cluster, settings: &str) -> Running {
    let folder = cluster.socket_dir();
    let config = format!(
        "[databases]\npostgres = host={folder} user=postgres\n\
         [pgbouncer]\nunix_socket_dir = {folder}\nauth_type = trust\nauth_file = users\n\
         pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n{settings}",
        folder = folder.display(),
    );
    std::fs::write(folder.join("pgbouncer.ini"), config).unwrap();
    std::fs::write(folder.join("users"), "\"postgres\" \"\"\n").unwrap();
    let (mut command, owner) = (Command::new("pgbouncer"), folder.metadata().unwrap());
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    command
        .env("PATH", path)
        .current_dir(folder)
        .arg("pgbouncer.ini");
    Running::start(command.uid(owner.uid()).gid(owner.gid()))
}

/// A cluster, and PgBouncer on a socket beside the server's.
pub struct Pooled {
    _pgbouncer: Running,
    pub cluster: Cluster,
}

impl Pooled {
    pub async fn start() -> Self {
        let cluster = Cluster::builder().durable(false).start().unwrap();
        let pooled = Self {
            _pgbouncer: pgbouncer(&cluster, &format!("listen_port = {PORT}\n")),
            cluster,
        };
        eventually("PgBouncer answers", async || {
            PgConnection::connect_with(&pooled.options()).await.is_ok()
        })
        .await;
        pooled
    }

    pub fn direct(&self) -> PgConnectOptions {
        self.cluster.url().parse().unwrap()
    }

    /// PgBouncer refuses start-up parameters that it does not know.
    fn options(&self) -> PgConnectOptions {
        self.direct().port(PORT).extra_float_digits(None)
    }

    pub fn builder(&self) -> EngineBuilder {
        Engine::builder(PgPoolOptions::new().connect_lazy_with(self.options())).migrate(true)
    }
}
