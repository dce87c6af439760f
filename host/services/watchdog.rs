//! Looks for keys that have work and get no start.

use std::time::Duration;

use super::runner::{Next, Service};
use crate::watchdog::pause;
use crate::watchdog::round::Round;
use crate::{Engine, Result};

#[derive(Default)]
pub(super) struct Watchdog(Round);

impl Service for Watchdog {
    const NAME: &'static str = "watchdog";

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        let wake = |queue: &str| engine.dispatcher().wake(queue);
        if self
            .0
            .step(engine.store(), engine.deployment(), wake)
            .await?
        {
            return Ok(Next::NOW);
        }
        // It is woken when the deployment changes, since a `max_stall` may have shrunk.
        Ok(Next {
            rest: Duration::from_millis(100),
            sleep: pause(engine.deployment().least_patience()),
        })
    }
}
