//! Ends the batches that have drained, and finishes the cancelling of those that were cancelled.

use std::time::Duration;

use super::runner::{Next, Service};
use crate::engine::BatchRound;
use crate::{Engine, Result};

#[derive(Default)]
pub(super) struct Batches(BatchRound);

impl Service for Batches {
    const NAME: &'static str = "batches";

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        if engine.step_batches(&mut self.0).await? {
            return Ok(Next::NOW);
        }
        Ok(Next::when_woken(Duration::ZERO))
    }
}
