//! Makes the governors' ticks, while any governor is bound.

use std::time::Duration;

use super::runner::{Next, Service};
use crate::govern::SPACING;
use crate::govern::round::Round;
use crate::{Engine, Result};

#[derive(Default)]
pub(super) struct Govern(Round);

impl Service for Govern {
    const NAME: &'static str = "govern";

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        let wake = |queue: &str| engine.dispatcher().wake(queue);
        Ok(
            if self
                .0
                .step(engine.store(), engine.deployment(), wake)
                .await?
            {
                Next::NOW
            } else if self.0.is_needed {
                Next::after(SPACING / 2)
            } else {
                Next::when_woken(Duration::ZERO)
            },
        )
    }
}
