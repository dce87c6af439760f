//! Why a private cluster did not start or stop.

use std::io;
use std::path::{Path, PathBuf};

/// Why a private cluster did not start or stop.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// No suitable server binaries were found.
    #[error(
        "found no PostgreSQL server of version {wanted} {searched}; install one \
         (`apt install postgresql` or `brew install postgresql@17`), or set TURNWISE_PG_BIN to \
         the folder that holds its `initdb`"
    )]
    #[non_exhaustive]
    NotInstalled {
        /// The versions that would do.
        wanted: String,
        /// Where the search went.
        searched: String,
    },
    /// The process is root, and there is no other account to run the server as.
    #[error("PostgreSQL refuses to run as root, and there is no `postgres` or `nobody` account")]
    NoAccount,
    /// The account that runs the server cannot reach the cluster's folder or the binaries.
    #[error(
        "PostgreSQL refuses to run as root, and the account `{account}` cannot reach {path}; \
         use a folder outside root's home"
    )]
    #[non_exhaustive]
    Unreachable {
        /// The account that stands in for root.
        account: String,
        /// What it cannot reach.
        path: PathBuf,
    },
    /// Another process runs a cluster in the same folder.
    #[error("another process is running the cluster in {0}")]
    InUse(PathBuf),
    /// One of the server's programs failed.
    #[error("{program} failed: {output}")]
    #[non_exhaustive]
    Failed {
        /// The program's name.
        program: &'static str,
        /// What it printed, and the end of the server's log.
        output: String,
    },
    /// A file could not be used, or a program could not be run.
    #[error("cannot use {path}")]
    #[non_exhaustive]
    Io {
        /// The file or program.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
}

/// Names the file that an I/O error is about.
pub(super) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, ClusterError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, ClusterError> {
        self.map_err(|source| ClusterError::Io {
            path: path.as_ref().to_owned(),
            source,
        })
    }
}
