//! Whether a claim's cost follows the depth of the backlog.

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::fixture::{self, time_claim};
use crate::setup::{self, SMALL_SCHEMA, Tenants, medians_ms, positive};

#[derive(Args)]
pub struct Scale {
    #[command(flatten)]
    tenants: Tenants,
    /// The deep backlog
    #[arg(long, default_value_t = 1_000_000, value_parser = positive())]
    tasks: usize,
    /// The shallow backlog
    #[arg(long, default_value_t = 10_000, value_parser = positive())]
    small: usize,
    /// Tasks in one claim
    #[arg(long, default_value_t = 10)]
    batch: u32,
    /// Claims that are timed on each
    #[arg(long, default_value_t = 100, value_parser = positive())]
    samples: usize,
}

impl Scale {
    pub async fn run(self, url: &str) -> Result<Value> {
        let Tenants { policy, keys } = self.tenants;
        let large = setup::fresh(url, policy).await?;
        let small = fixture::fresh(url, SMALL_SCHEMA, policy).await?;
        fixture::fill(&small, self.small, keys).await?;
        fixture::fill(&large, self.tasks, keys).await?;
        let (small_ms, large_ms) = medians_ms(
            self.samples,
            async || time_claim(&small, self.batch).await,
            async || time_claim(&large, self.batch).await,
        )
        .await?;
        Ok(json!({ "small_ms": small_ms, "large_ms": large_ms }))
    }
}
