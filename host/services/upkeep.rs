//! Publishes events, removes what retention no longer keeps, and tidies each queue's bookkeeping.

use std::time::Duration;

use super::runner::{Next, Service};
use crate::upkeep::{self, Round};
use crate::{Engine, Result};

const REST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Upkeep(Round);

impl Service for Upkeep {
    const NAME: &'static str = "upkeep";

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        if upkeep::step(engine.store(), engine.deployment(), &mut self.0).await? {
            return Ok(Next::NOW);
        }
        Ok(Next::when_woken(REST))
    }
}
