//! The private cluster of `serve --dev`.

use std::path::PathBuf;

use anyhow::Result;
use etcetera::BaseStrategy;
use tokio::task::spawn_blocking;
use turnwise::cluster::Cluster;

pub async fn start(folder: Option<PathBuf>, database_url_is_set: bool) -> Result<Cluster> {
    let folder = folder.map_or_else(default_folder, Ok)?;
    if database_url_is_set {
        tracing::warn!("--dev ignores DATABASE_URL");
    }
    tracing::info!(
        "starting a private Postgres cluster in {}",
        folder.display()
    );
    Ok(spawn_blocking(|| Cluster::builder().persistent(folder).start()).await??)
}

fn default_folder() -> Result<PathBuf> {
    // Root's cluster runs as another account, which cannot enter root's home.
    if nix::unistd::geteuid().is_root() && std::env::var_os("XDG_DATA_HOME").is_none() {
        return Ok("/var/lib/turnwise".into());
    }
    Ok(etcetera::choose_base_strategy()?
        .data_dir()
        .join("turnwise"))
}
