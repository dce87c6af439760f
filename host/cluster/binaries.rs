//! Finds the installed server binaries.

use std::cmp::Reverse;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::ClusterError;

const OLDEST_MAJOR: u32 = 14;

/// Where packagers keep versions side by side: a folder, and how its entries' names begin.
const SHELVES: [(&str, &str); 5] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
];

/// The folder of `initdb` and `pg_ctl`. Existing data opens only under the `major` that made it.
pub(super) fn find(major: Option<u32>) -> Result<PathBuf, ClusterError> {
    let (candidates, searched) = match env::var_os("TURNWISE_PG_BIN").filter(|v| !v.is_empty()) {
        Some(folder) => (
            vec![PathBuf::from(&folder)],
            format!("in {}", folder.display()),
        ),
        None => (usual_folders(), "on PATH or in the usual places".to_owned()),
    };
    let suits = |found| major.map_or(found >= OLDEST_MAJOR, |major| found == major);
    candidates
        .into_iter()
        .filter_map(|folder| path::absolute(folder).ok())
        .find(|folder| server_major(folder).is_some_and(suits))
        .ok_or_else(|| ClusterError::NotInstalled {
            wanted: match major {
                Some(major) => format!("{major}, which the existing data needs,"),
                None => format!("{OLDEST_MAJOR} or later"),
            },
            searched,
        })
}

fn usual_folders() -> Vec<PathBuf> {
    let mut shelved = Vec::new();
    for (shelf, prefix) in SHELVES {
        for entry in fs::read_dir(shelf).into_iter().flatten().flatten() {
            if let Some(version) = entry.file_name().to_string_lossy().strip_prefix(prefix) {
                shelved.push((Reverse(first_number(version)), entry.path().join("bin")));
            }
        }
    }
    shelved.sort();
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(shelved.into_iter().map(|(_, folder)| folder))
        .collect()
}

/// Asks `postgres` itself, since client-only packages ship `initdb` and `pg_ctl` without it.
fn server_major(folder: &Path) -> Option<u32> {
    if !["initdb", "pg_ctl"]
        .iter()
        .all(|tool| folder.join(tool).is_file())
    {
        return None;
    }
    let output = Command::new(folder.join("postgres"))
        .arg("--version")
        .output()
        .ok()?;
    first_number(&String::from_utf8_lossy(&output.stdout))
}

fn first_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit())
        .find_map(|digits| digits.parse().ok())
}
