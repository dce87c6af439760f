//! The account that runs the server: the caller's own, unless the caller is root.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::unistd::{Uid, User};

use super::error::{At, ClusterError};

#[derive(Debug)]
pub(super) struct Account {
    stand_in: Option<User>,
}

impl Account {
    pub fn choose() -> Result<Self, ClusterError> {
        if !Uid::effective().is_root() {
            return Ok(Self { stand_in: None });
        }
        let user = ["postgres", "nobody"]
            .into_iter()
            .find_map(|name| User::from_name(name).ok().flatten())
            .ok_or(ClusterError::NoAccount)?;
        Ok(Self {
            stand_in: Some(user),
        })
    }

    /// A command that runs as this account, out of reach of the terminal's Ctrl-C.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // On macOS the server refuses to start without a valid locale.
        command.env("LC_ALL", "C").current_dir("/").process_group(0);
        if let Some(user) = &self.stand_in {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    pub fn take_over(&self, path: &Path) -> Result<(), ClusterError> {
        let Some(user) = &self.stand_in else {
            return Ok(());
        };
        std::os::unix::fs::lchown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())).at(path)
    }

    pub fn can_write(&self, path: &Path) -> bool {
        let status = self.command("test").arg("-w").arg(path).status();
        status.is_ok_and(|status| status.success())
    }

    /// Fails with advice where the server would fail with a bare "permission denied".
    pub fn check_reach(&self, path: &Path) -> Result<(), ClusterError> {
        let Some(user) = &self.stand_in else {
            return Ok(());
        };
        let status = self.command("test").arg("-x").arg(path).status();
        if status.at("test")?.success() {
            return Ok(());
        }
        Err(ClusterError::Unreachable {
            account: user.name.clone(),
            path: path.to_owned(),
        })
    }
}
