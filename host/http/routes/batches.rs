//! Batches.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use crate::admin::{BatchPage, CancelBatch, CloseBatch, ListBatches, OpenBatch, ShowBatch};
use crate::http::fields::Field;
use crate::http::operator::Operator;
use crate::http::request::{JsonBody, Path, Query};
use crate::http::task_schema::TaskSchema;
use crate::model::{Batch, Payload};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct BatchPath {
    /// The batch's id.
    #[param(example = 1)]
    id: i64,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchRequest {
    /// Enqueued once, when the batch is closed and each member is done, parked or cancelled. It finds
    /// the counts in `metadata.batch`.
    #[serde(default)]
    #[schema(value_type = Option<TaskSchema>)]
    then: Field,
}

/// Open a batch
#[utoipa::path(
    post, path = "/v1/batches", tag = "batches", operation_id = "open_batch",
    request_body = BatchRequest,
    responses((status = OK, description = "The new batch", body = Batch)),
)]
pub(super) async fn open(operator: Operator, body: JsonBody) -> Reply<Batch> {
    let request = body.parse::<BatchRequest>()?;
    let then = request.then.json().map(Payload::from_json).transpose()?;
    operator.send(&OpenBatch { then }).await
}

/// Show a batch
#[utoipa::path(
    get, path = "/v1/batches/{id}", tag = "batches", operation_id = "show_batch", params(BatchPath),
    responses((status = OK, description = "Its state and counts", body = Batch)),
)]
pub(super) async fn show(
    operator: Operator,
    Path(BatchPath { id }): Path<BatchPath>,
) -> Reply<Batch> {
    operator.send(&ShowBatch { id }).await
}

/// Close a batch, so that it can end
#[utoipa::path(
    post, path = "/v1/batches/{id}/close", tag = "batches", operation_id = "close_batch", params(BatchPath),
    responses((status = OK, description = "The batch, closed now or before", body = Batch)),
)]
pub(super) async fn close(
    operator: Operator,
    Path(BatchPath { id }): Path<BatchPath>,
) -> Reply<Batch> {
    operator.send(&CloseBatch { id }).await
}

/// Close a batch and cancel its members (admin)
#[utoipa::path(
    post, path = "/v1/batches/{id}/cancel", tag = "batches", operation_id = "cancel_batch", params(BatchPath),
    responses((status = OK, description = "The batch, with its members cancelled", body = Batch)),
)]
pub(super) async fn cancel(
    operator: Operator,
    Path(BatchPath { id }): Path<BatchPath>,
) -> Reply<Batch> {
    operator.send(&CancelBatch { id }).await
}

/// List batches (admin)
#[utoipa::path(
    get, path = "/v1/batches", tag = "batches", operation_id = "list_batches", params(ListBatches),
    responses((status = OK, description = "One page", body = BatchPage)),
)]
pub(super) async fn list(
    operator: Operator,
    Query(request): Query<ListBatches>,
) -> Reply<BatchPage> {
    operator.send(&request).await
}
