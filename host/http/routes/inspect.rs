//! Who is waiting, and what has happened.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{QueuePath, Reply, Shared};
use crate::admin::{Events, Fairness, ListClasses, ListEvents, page_size};
use crate::http::request::{Path, Query};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct FairnessQuery {
    /// The most classes to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// Count a queue's tasks by tier and key
#[utoipa::path(
    get, path = "/v1/queues/{queue}/fairness", tag = "inspect", params(QueuePath, FairnessQuery),
    responses((status = OK, description = "The busiest classes", body = Fairness)),
)]
pub(super) async fn fairness(
    State(server): Shared,
    Path(QueuePath { queue }): Path<QueuePath>,
    Query(query): Query<FairnessQuery>,
) -> Reply<Fairness> {
    let request = ListClasses {
        queue: Some(queue),
        limit: page_size(query.limit)?,
    };
    server.send(&request).await.map(Json)
}

/// Read the event log
#[utoipa::path(
    get, path = "/v1/events", tag = "inspect", params(ListEvents),
    responses((status = OK, description = "The next events", body = Events)),
)]
pub(super) async fn events(
    State(server): Shared,
    Query(request): Query<ListEvents>,
) -> Reply<Events> {
    server.send(&request).await.map(Json)
}
