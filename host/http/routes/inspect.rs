//! Who is waiting, and what has happened.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{QueuePath, Reply, Shared};
use crate::http::request::{Path, Query};
use crate::model::{ClassStatus, Event, Invalid};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct FairnessQuery {
    /// The most classes to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct EventsQuery {
    /// The `cursor` of the previous reply. Default: 0, the oldest event that is kept.
    after: Option<i64>,
    /// The most events to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::http) struct Fairness {
    /// Busiest first.
    classes: Vec<ClassStatus>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::http) struct Events {
    /// Oldest first.
    events: Vec<Event>,
    /// Pass this as `after` to go on without missing any.
    cursor: i64,
}

fn page_size(limit: Option<u32>) -> Result<u32, Invalid> {
    let limit = limit.unwrap_or(100);
    Invalid::check_range("limit", 1..=1000, limit).map(|()| limit)
}

/// Count a queue's tasks by tier and key
#[utoipa::path(
    get, path = "/v1/queues/{queue}/fairness", tag = "inspect", params(QueuePath, FairnessQuery),
    responses((status = OK, description = "The busiest classes", body = Fairness)),
)]
pub(in crate::http) async fn fairness(
    State(server): Shared,
    Path(QueuePath { queue }): Path<QueuePath>,
    Query(query): Query<FairnessQuery>,
) -> Reply<Fairness> {
    let classes = server.engine.status(Some(&queue), page_size(query.limit)?);
    Ok(Json(Fairness {
        classes: server.database.run(classes).await?,
    }))
}

/// Read the event log
#[utoipa::path(
    get, path = "/v1/events", tag = "inspect", params(EventsQuery),
    responses((status = OK, description = "The next events", body = Events)),
)]
pub(in crate::http) async fn events(
    State(server): Shared,
    Query(query): Query<EventsQuery>,
) -> Reply<Events> {
    let after = query.after.unwrap_or(0);
    let events = server
        .database
        .run(server.engine.events(after, page_size(query.limit)?))
        .await?;
    let cursor = events.last().map_or(after, |event| event.cursor);
    Ok(Json(Events { events, cursor }))
}
