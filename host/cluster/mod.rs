//! A private PostgreSQL cluster, for tests and development.
//!
//! The cluster runs from the installed server binaries and listens on a Unix socket that only its
//! owner can reach. It stops when the [`Cluster`] is dropped or the process ends, however it ends.
//!
//! ```no_run
//! # fn main() -> Result<(), turnwise::cluster::ClusterError> {
//! let cluster = turnwise::cluster::Cluster::builder().durable(false).start()?;
//! println!("{}", cluster.url());
//! # Ok(()) }
//! ```
//!
//! Every call here blocks, so async code should make it from a blocking thread.

mod account;
mod binaries;
mod error;
mod home;
mod server;
mod watchdog;

use std::path::{Path, PathBuf};

pub use error::ClusterError;
use server::Server;

/// A running private cluster.
#[derive(Debug)]
pub struct Cluster {
    server: Server,
    url: String,
}

impl Cluster {
    /// Describes a temporary, durable cluster with the server's default settings.
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    /// The superuser's connection URL, in a form that both sqlx and libpq read.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The folder that holds the server's socket. The port is 5432.
    pub fn socket_dir(&self) -> &Path {
        self.server.socket_dir()
    }

    /// Stops the server as a crash would: at once, and with no checkpoint.
    pub fn stop(&self) -> Result<(), ClusterError> {
        self.server.stop()
    }

    /// Starts a stopped server at the same URL, and waits until it accepts connections.
    pub fn start(&self) -> Result<(), ClusterError> {
        self.server.start()
    }

    /// [Stops](Self::stop) the server, then [starts](Self::start) it.
    pub fn restart(&self) -> Result<(), ClusterError> {
        self.stop()?;
        self.start()
    }
}

/// Settings for a [`Cluster`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ClusterBuilder {
    folder: Option<PathBuf>,
    primary: Option<PathBuf>,
    settings: Vec<(String, String)>,
}

impl ClusterBuilder {
    /// Keeps the data under `folder`, where the next cluster finds it again.
    ///
    /// Postgres refuses to run as root, so root's cluster runs as `postgres` or `nobody`. That
    /// account must be able to reach the folder, which rules out root's home on most systems.
    pub fn persistent(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Makes a new cluster a streaming replica of `primary`, until `SELECT pg_promote()`.
    pub fn replica_of(mut self, primary: &Cluster) -> Self {
        self.primary = Some(primary.socket_dir().into());
        self
    }

    /// Whether commits survive a loss of power, as they do by default. They survive
    /// [`Cluster::stop`] either way.
    pub fn durable(self, durable: bool) -> Self {
        self.setting("fsync", if durable { "on" } else { "off" })
    }

    /// Sets a server parameter, such as `max_connections`.
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Creates the cluster if need be, starts it, and waits until it accepts connections.
    ///
    /// The binaries are those in `TURNWISE_PG_BIN` if it is set. Otherwise they are the first of
    /// version 14 or later on `PATH`, or the newest where Debian, Red Hat and Homebrew put them.
    pub fn start(self) -> Result<Cluster, ClusterError> {
        let server = Server::prepare(
            self.folder.as_deref(),
            self.primary.as_deref(),
            &self.settings,
        )?;
        server.start()?;
        let url = server.url();
        Ok(Cluster { server, url })
    }
}
