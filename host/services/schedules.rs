//! Enqueues the ticks of the schedules that are due.

use std::time::Duration;

use super::runner::{Next, Service};
use crate::{Engine, Result};

pub(super) struct Schedules;

impl Service for Schedules {
    const NAME: &'static str = "schedules";

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        if engine.enqueue_tick_page().await?.more {
            return Ok(Next::NOW);
        }
        Ok(Next::when_woken(Duration::ZERO))
    }
}
