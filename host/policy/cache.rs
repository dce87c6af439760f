//! The folder in which compiled code outlives the process.
//!
//! wasmtime runs what it finds in its folder, and deletes what it does not recognise there. So it
//! gets a subfolder that holds nothing else and that no other user can write.

use std::fs::DirBuilder;
use std::io;
use std::path::Path;

use wasmtime::{Cache, CacheConfig};

use super::PolicyError;
use super::error::describe;

const SUBFOLDER: &str = "modules/turnwise";

/// A cache within `dir`, or `None`, with a warning, if another user could put code into it.
pub(super) fn open(dir: &Path) -> Result<Option<Cache>, PolicyError> {
    let unusable = |error| PolicyError::Sandbox(format!("cannot use {}: {error}", dir.display()));
    let private = std::path::absolute(dir).map_err(unusable)?.join(SUBFOLDER);
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&private).map_err(unusable)?;
    if let Some(exposed) = exposed_folder(&private).map_err(unusable)? {
        let folder = exposed.display();
        tracing::warn!("compiling without a cache, because another user can write {folder}");
        return Ok(None);
    }
    let mut config = CacheConfig::new();
    config.with_directory(private);
    let cache = Cache::new(config).map_err(|error| PolicyError::Sandbox(describe(&error)))?;
    Ok(Some(cache))
}

/// The folder, from `private` up to the given one, through which another user could change the code.
#[cfg(unix)]
fn exposed_folder(private: &Path) -> io::Result<Option<&Path>> {
    use std::os::unix::fs::MetadataExt;

    const GROUP_WRITES: u32 = 0o020;
    const ANYONE_WRITES: u32 = 0o002;
    /// As on `/tmp`: only an entry's owner may rename it.
    const STICKY: u32 = 0o1000;

    let user = rustix::process::geteuid().as_raw();
    let levels = Path::new(SUBFOLDER).components().count() + 1;
    for folder in private.ancestors().take(levels) {
        let metadata = folder.metadata()?;
        let (owner, mode) = (metadata.uid(), metadata.mode());
        let is_safe = if folder == private {
            owner == user && mode & (GROUP_WRITES | ANYONE_WRITES) == 0
        } else {
            [user, 0].contains(&owner) && (mode & ANYONE_WRITES == 0 || mode & STICKY != 0)
        };
        if !is_safe {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}

#[cfg(not(unix))]
fn exposed_folder(_private: &Path) -> io::Result<Option<&Path>> {
    Ok(None)
}
