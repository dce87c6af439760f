//! Makes due retries ready, and parks those that have expired.

use std::time::Duration;

use super::runner::{Next, Service};
use crate::{Engine, Result};

#[derive(Default)]
pub(super) struct Retries {
    /// Whether the last pass left due retries that no pass has visited.
    behind: bool,
}

impl Service for Retries {
    const NAME: &'static str = "retries";

    /// The application's gate has a time limit of its own, for each retry of a pass.
    fn deadline(&self, engine: &Engine) -> Duration {
        engine.host_settings().deadline() + engine.retries().longest_wait_for_gate()
    }

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        let (retries, settings) = (engine.retries(), engine.host_settings());
        let pass = if self.behind {
            retries.catch_up().await?
        } else {
            retries.pass(settings.scan_batch).await?
        };
        self.behind = pass.more;
        if self.behind {
            return Ok(Next::NOW);
        }
        Ok(Next::when_woken(settings.scan_interval))
    }
}
