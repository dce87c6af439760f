//! Opens, closes, cancels and shows batches.

use serde::{Deserialize, Serialize};

use super::wire::read_task;
use super::{Paged, Request, last_of_full, page_size};
use crate::model::{Batch, BatchState, Payload};
use crate::{Engine, Result};

/// Opens a batch.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenBatch {
    /// The task to enqueue when the batch ends.
    pub then: Option<Payload>,
}

impl Request for OpenBatch {
    type Reply = Batch;

    async fn run(&self, engine: &Engine) -> Result<Batch> {
        let then = self.then.as_ref().map(|json| read_task("then", json));
        engine.open_batch(then.transpose()?.as_ref()).await
    }
}

/// Lets a batch end once it has no live member.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CloseBatch {
    /// The batch.
    pub id: i64,
}

impl Request for CloseBatch {
    type Reply = Batch;

    async fn run(&self, engine: &Engine) -> Result<Batch> {
        engine.close_batch(self.id).await
    }
}

/// Closes a batch, and cancels its members.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CancelBatch {
    /// The batch.
    pub id: i64,
}

impl Request for CancelBatch {
    type Reply = Batch;

    async fn run(&self, engine: &Engine) -> Result<Batch> {
        engine.cancel_batch(self.id).await
    }
}

/// Shows a batch's state and counts.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowBatch {
    /// The batch.
    pub id: i64,
}

impl Request for ShowBatch {
    type Reply = Batch;

    async fn run(&self, engine: &Engine) -> Result<Batch> {
        engine.batch(self.id).await
    }
}

/// Lists batches.
#[derive(Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListBatches {
    /// Only those in this state.
    pub state: Option<BatchState>,
    /// The `after` of the previous reply.
    pub after: Option<i64>,
    /// The most batches to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// A page of batches.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct BatchPage {
    /// Lowest id first.
    pub batches: Vec<Batch>,
    /// Where the next page starts; none after the last.
    pub after: Option<i64>,
}

impl Request for ListBatches {
    type Reply = BatchPage;

    async fn run(&self, engine: &Engine) -> Result<BatchPage> {
        let (size, after) = (page_size(self.limit)?, self.after.unwrap_or(0));
        let batches = engine.batches(self.state, after, size).await?;
        let after = last_of_full(&batches, size).map(|last| last.id);
        Ok(BatchPage { batches, after })
    }
}

impl Paged for ListBatches {
    fn next_page(self, reply: &BatchPage) -> Option<Self> {
        let after = Some(reply.after?);
        Some(Self { after, ..self })
    }
}
