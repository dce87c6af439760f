//! Takes back expired leases, parks tasks whose deadline has passed, and has the retries that an
//! earlier policy timed decided again.

use super::runner::{Next, Service};
use crate::retry::ExpiryRound;
use crate::{Engine, Result};

#[derive(Default)]
pub(super) struct Expiry(ExpiryRound);

impl Service for Expiry {
    const NAME: &'static str = "expiry";

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        if engine.retries().expire_page(&mut self.0).await? {
            return Ok(Next::NOW);
        }
        Ok(Next::when_woken(engine.host_settings().scan_interval))
    }
}
