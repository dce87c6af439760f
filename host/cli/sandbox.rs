//! The sandbox that commands run policies in.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use etcetera::BaseStrategy;
use turnwise::policy::{Sandbox, SandboxLimits};

#[derive(Args)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxArgs {
    /// The largest component
    #[arg(
        long,
        env = "TURNWISE_MAX_COMPONENT_BYTES",
        value_name = "N",
        hide_short_help = true
    )]
    #[arg(default_value_t = SandboxLimits::default().component_bytes)]
    max_component_bytes: usize,
    /// The most memory that a policy may use
    #[arg(
        long,
        env = "TURNWISE_MAX_POLICY_MEMORY_BYTES",
        value_name = "N",
        hide_short_help = true
    )]
    #[arg(default_value_t = SandboxLimits::default().memory_bytes)]
    max_policy_memory_bytes: usize,
    /// Where compiled policies are kept [default: ~/.cache/turnwise]
    #[arg(
        long,
        env = "TURNWISE_CACHE_DIR",
        value_name = "DIR",
        hide_short_help = true
    )]
    cache_dir: Option<PathBuf>,
}

impl SandboxArgs {
    pub fn limits(&self) -> SandboxLimits {
        let mut limits = SandboxLimits::default();
        limits.component_bytes = self.max_component_bytes;
        limits.memory_bytes = self.max_policy_memory_bytes;
        limits
    }

    /// A sandbox with a compile cache, or without one where the cache cannot be written.
    pub fn build(&self) -> Result<Sandbox> {
        self.build_cached().or_else(|error| {
            if self.cache_dir.is_some() {
                tracing::warn!("compiling without a cache: {error}");
            }
            Ok(Sandbox::new(self.limits())?)
        })
    }

    fn build_cached(&self) -> Result<Sandbox> {
        let base = match &self.cache_dir {
            Some(folder) => folder.clone(),
            None => etcetera::choose_base_strategy()?
                .cache_dir()
                .join("turnwise"),
        };
        // The cache deletes files that it does not know, so it gets a folder of its own. That
        // holds machine code, which nobody else may write.
        let folder = base.join("compiled");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        Ok(Sandbox::with_cache(self.limits(), &folder)?)
    }
}
