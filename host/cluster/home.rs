//! The folders that a cluster lives in.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

use super::account::Account;
use super::error::{At, ClusterError};

pub(super) const SOCKET_NAME: &str = ".s.PGSQL.5432";

/// The longest socket path on macOS; Linux allows four bytes more.
const MAX_SOCKET_PATH: usize = 103;

/// How long the watchdog of an owner that has just died may take to let go.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Home {
    /// Holds the data folder and the log. Only the server's account can enter it.
    pub root: PathBuf,
    pub socket_dir: PathBuf,
    /// What to remove at the end.
    pub scratch: Option<TempDir>,
    /// Keeps other owners out of a persistent cluster.
    pub lock: Option<File>,
}

impl Home {
    pub fn temporary(account: &Account) -> Result<Self, ClusterError> {
        let scratch = scratch_folder(account)?;
        Ok(Self {
            root: scratch.path().to_owned(),
            socket_dir: scratch.path().to_owned(),
            scratch: Some(scratch),
            lock: None,
        })
    }

    pub fn persistent(folder: &Path, account: &Account) -> Result<Self, ClusterError> {
        fs::create_dir_all(folder).at(folder)?;
        let folder = folder.canonicalize().at(folder)?;
        account.check_reach(&folder)?;
        let lock = lock(&folder)?;
        // A folder of its own, so that the caller's keeps its owner and mode.
        let root = folder.join("postgres");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&root)
            .at(&root)?;
        fs::set_permissions(&root, Permissions::from_mode(0o700)).at(&root)?;
        account.take_over(&root)?;
        // Beside the data, the socket gives the same URL on every run.
        let scratch = (!can_hold_socket(&root))
            .then(|| scratch_folder(account))
            .transpose()?;
        Ok(Self {
            socket_dir: scratch.as_ref().map_or(&*root, TempDir::path).to_owned(),
            root,
            scratch,
            lock: Some(lock),
        })
    }

    pub fn data(&self) -> PathBuf {
        self.root.join("data")
    }

    /// The major version that made the data, if there is any yet.
    pub fn major(&self) -> Option<u32> {
        fs::read_to_string(self.data().join("PG_VERSION"))
            .ok()?
            .trim()
            .parse()
            .ok()
    }
}

/// A private folder in `TMPDIR`, or in `/tmp` where that one will not do.
fn scratch_folder(account: &Account) -> Result<TempDir, ClusterError> {
    let create_in = |parent: &Path| {
        let folder = tempfile::Builder::new()
            .prefix("turnwise-pg-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .at(parent)?;
        account.take_over(folder.path()).map(|()| folder)
    };
    let preferred = env::temp_dir();
    match create_in(&preferred) {
        // The watchdog removes the folder as the server's account.
        Ok(folder) if can_hold_socket(folder.path()) && account.can_write(&preferred) => Ok(folder),
        _ => create_in(Path::new("/tmp")),
    }
}

/// Whether the path is short enough, and needs no quoting in a URL or a list of folders.
fn can_hold_socket(folder: &Path) -> bool {
    let socket = folder.join(SOCKET_NAME);
    let bytes = socket.as_os_str().as_encoded_bytes();
    bytes.len() <= MAX_SOCKET_PATH
        && bytes
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(byte))
}

fn lock(folder: &Path) -> Result<File, ClusterError> {
    let path = folder.join("postgres.lock");
    let file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .at(&path)?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).at(&path),
            Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_PATIENCE => {
                return Err(ClusterError::InUse(folder.to_owned()));
            }
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(50)),
        }
    }
}
