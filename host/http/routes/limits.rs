//! Limits on queues and task types, over all keys together.

use axum::Json;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{Cleared, QueuePath, Reply};
use crate::admin::{ClearLimit, LimitPage, ListLimits, PauseQueue, SetLimit};
use crate::http::fields::Field;
use crate::http::operator::Operator;
use crate::http::request::{JsonBody, Path, Query};
use crate::model::{CAPS, Invalid, LimitSettings, LimitSubject};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct ScopePath {
    /// The queue's name, or `*` for each queue separately.
    #[param(min_length = 1, max_length = 128, example = "default")]
    queue: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct TypePath {
    /// The queue's name, or `*` for each queue separately.
    #[param(min_length = 1, max_length = 128, example = "default")]
    queue: String,
    /// The task type.
    #[param(min_length = 1, max_length = 128, example = "email")]
    r#type: String,
}

/// Fields that are left out keep their values.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LimitRequest {
    /// The most tasks leased at once, over all keys. `null` lifts the cap.
    #[serde(default)]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1_000_000)]
    max_running: Field,
    /// The most starts per period, over all keys. `null` lifts the rate.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "10/s")]
    rate: Field,
    /// Holds the tasks back, or lets them go again. A whole queue's pause takes no `for`.
    #[serde(default)]
    #[schema(value_type = bool)]
    paused: Field,
    /// The earlier values return after this long.
    #[serde(default, rename = "for")]
    #[schema(value_type = Option<String>, example = "1h")]
    lasting: Field,
}

impl LimitRequest {
    fn read(self, queue: String, task_type: Option<String>) -> Result<SetLimit, Invalid> {
        let cap = self.max_running.whole("max_running", CAPS)?;
        let rate = self.rate.any_text().map(|rate| rate.parse()).transpose()?;
        Ok(SetLimit {
            queue: Some(queue),
            task_type,
            max_running: self.max_running.sent().and(Some(cap)),
            rate: self.rate.sent().and(Some(rate)),
            paused: self.paused.flag("paused")?,
            lasting: self.lasting.duration("for")?,
        })
    }
}

/// Change a queue's limits, or pause it (admin)
#[utoipa::path(
    put, path = "/v1/queues/{queue}", tag = "limits", params(ScopePath),
    request_body = LimitRequest,
    responses((status = OK, description = "What is now set for the queue", body = LimitSettings)),
)]
pub(super) async fn set_queue(
    operator: Operator,
    Path(ScopePath { queue }): Path<ScopePath>,
    body: JsonBody,
) -> Reply<LimitSettings> {
    let request = body.parse::<LimitRequest>()?.read(queue, None)?;
    operator.send(&request).await
}

/// Remove a queue's cap and rate; a pause stays (admin)
#[utoipa::path(
    delete, path = "/v1/queues/{queue}/limits", tag = "limits", params(ScopePath),
    responses((status = OK, description = "The queue, with no cap or rate", body = Cleared<LimitSettings>)),
)]
pub(super) async fn clear_queue(
    operator: Operator,
    Path(ScopePath { queue }): Path<ScopePath>,
) -> Reply<Cleared<LimitSettings>> {
    clear(&operator, queue, None).await
}

/// Stop the claims on a queue (admin)
#[utoipa::path(
    post, path = "/v1/queues/{queue}/pause", tag = "limits", params(QueuePath),
    responses((status = OK, description = "The queue is paused", body = PauseQueue)),
)]
pub(super) async fn pause_queue(
    operator: Operator,
    Path(QueuePath { queue }): Path<QueuePath>,
) -> Reply<PauseQueue> {
    let paused = true;
    operator.send(&PauseQueue { queue, paused }).await
}

/// Let the claims on a queue go on (admin)
#[utoipa::path(
    post, path = "/v1/queues/{queue}/resume", tag = "limits", params(QueuePath),
    responses((status = OK, description = "The queue is not paused", body = PauseQueue)),
)]
pub(super) async fn resume_queue(
    operator: Operator,
    Path(QueuePath { queue }): Path<QueuePath>,
) -> Reply<PauseQueue> {
    let paused = false;
    operator.send(&PauseQueue { queue, paused }).await
}

/// Change a task type's limits (admin)
#[utoipa::path(
    put, path = "/v1/queues/{queue}/types/{type}", tag = "limits", params(TypePath),
    request_body = LimitRequest,
    responses((status = OK, description = "What is now set for the type on this queue", body = LimitSettings)),
)]
pub(super) async fn set_type(
    operator: Operator,
    Path(path): Path<TypePath>,
    body: JsonBody,
) -> Reply<LimitSettings> {
    let request = body.parse::<LimitRequest>()?;
    let request = request.read(path.queue, Some(path.r#type))?;
    operator.send(&request).await
}

/// Remove a task type's limits (admin)
#[utoipa::path(
    delete, path = "/v1/queues/{queue}/types/{type}", tag = "limits", params(TypePath),
    responses((status = OK, description = "The type, with nothing set on this queue", body = Cleared<LimitSettings>)),
)]
pub(super) async fn clear_type(
    operator: Operator,
    Path(path): Path<TypePath>,
) -> Reply<Cleared<LimitSettings>> {
    clear(&operator, path.queue, Some(path.r#type)).await
}

async fn clear(
    operator: &Operator,
    queue: String,
    task_type: Option<String>,
) -> Reply<Cleared<LimitSettings>> {
    let queue = Some(queue);
    let Json(reply) = operator.send(&ClearLimit { queue, task_type }).await?;
    Ok(Json(Cleared {
        settings: LimitSettings::unset(LimitSubject {
            queue: reply.queue,
            task_type: reply.task_type,
        }),
        cleared: reply.cleared,
    }))
}

/// List the queues and task types that have limits or are paused (admin)
#[utoipa::path(
    get, path = "/v1/limits", tag = "limits", operation_id = "list_limits", params(ListLimits),
    responses((status = OK, description = "One page", body = LimitPage)),
)]
pub(super) async fn list(
    operator: Operator,
    Query(request): Query<ListLimits>,
) -> Reply<LimitPage> {
    operator.send(&request).await
}
