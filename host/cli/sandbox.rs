//! The sandbox that commands run policies in.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use etcetera::BaseStrategy;
use turnwise::policy::{Sandbox, SandboxLimits};

use super::values;

#[derive(Args)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxArgs {
    /// The largest component
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    #[arg(env = "TURNWISE_MAX_COMPONENT_BYTES", default_value_t = SandboxLimits::default().component_bytes)]
    max_component_bytes: usize,
    /// The most memory that a policy may use
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    #[arg(env = "TURNWISE_MAX_POLICY_MEMORY_BYTES", default_value_t = SandboxLimits::default().memory_bytes)]
    max_policy_memory_bytes: usize,
    /// How long one call to a policy may take [default: 1s]
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION")]
    #[arg(env = "TURNWISE_MAX_POLICY_TIME", value_parser = values::duration)]
    max_policy_time: Option<Duration>,
    /// How long compiling a component may take [default: 60s]
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION")]
    #[arg(env = "TURNWISE_MAX_COMPILE_TIME", value_parser = values::duration)]
    max_compile_time: Option<Duration>,
    /// Where compiled policies are kept [default: ~/.cache/turnwise]
    #[arg(long, global = true, hide_short_help = true, value_name = "DIR")]
    #[arg(env = "TURNWISE_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
}

impl SandboxArgs {
    pub fn limits(&self) -> SandboxLimits {
        let mut limits = SandboxLimits::default();
        limits.component_bytes = self.max_component_bytes;
        limits.memory_bytes = self.max_policy_memory_bytes;
        if let Some(time) = self.max_policy_time {
            (limits.call_time, limits.operation_time) = (time, time.saturating_mul(2));
        }
        limits.compile_time = self.max_compile_time.unwrap_or(limits.compile_time);
        limits
    }

    pub fn build(&self) -> Result<Sandbox> {
        Ok(match self.cache() {
            Some(folder) => Sandbox::with_cache(self.limits(), &folder)?,
            None => Sandbox::new(self.limits())?,
        })
    }

    /// The folder for compiled code. A service account may have nowhere to put one.
    pub fn cache(&self) -> Option<PathBuf> {
        let outcome = self.create_cache();
        if let (Err(error), Some(folder)) = (&outcome, &self.cache_dir) {
            tracing::warn!(
                "compiling without a cache; cannot use {}: {error}",
                folder.display()
            );
        }
        outcome.ok()
    }

    fn create_cache(&self) -> Result<PathBuf> {
        let base = match &self.cache_dir {
            Some(folder) => folder.clone(),
            None => etcetera::choose_base_strategy()?
                .cache_dir()
                .join("turnwise"),
        };
        let folder = base.join("compiled");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        Ok(folder)
    }
}
