//! The routes about the server itself.

use std::sync::Arc;

use axum::extract::{OriginalUri, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::{OpenApi, Server};

use super::{Reply, Shared};
use crate::admin::measures::Measures;
use crate::http::metrics;
use crate::http::problem::{Cause, Problem};
use crate::model::Health;

#[derive(Serialize, ToSchema)]
pub(super) struct Healthy {
    /// Always `ok`.
    status: &'static str,
}

/// Check that the process is up
#[utoipa::path(
    get, path = "/livez", tag = "service", security(()),
    responses((status = OK, description = "It is, whatever the database does", body = Healthy)),
)]
pub(super) async fn liveness() -> Json<Healthy> {
    Json(Healthy { status: "ok" })
}

/// Check that the database takes writes and the services work
#[utoipa::path(
    get, path = "/healthz", tag = "service", security(()),
    responses((status = OK, description = "They do", body = Healthy)),
)]
pub(super) async fn health(State(server): Shared) -> Reply<Healthy> {
    let unhealthy = |detail: &str| Err(Problem::new(Cause::Unhealthy, detail));
    let checks = match server.database.run(server.engine.health()).await {
        Err(problem) if problem.status != 503 => {
            return unhealthy("the tables cannot be read, and the log says why");
        }
        checks => checks?,
    };
    if let Some(failed) = checks.iter().find(|check| check.status == Health::Failed) {
        return unhealthy(&failed.detail);
    }
    if server.database.disk_is_full() {
        return unhealthy("the database's disk is full");
    }
    Ok(Json(Healthy { status: "ok" }))
}

/// Read the Prometheus metrics
#[utoipa::path(
    get, path = "/metrics", tag = "service",
    responses((
        status = OK, description = "The metrics; `turnwise_database_up` is 0 in an outage",
        body = String, content_type = "application/openmetrics-text",
    )),
)]
pub(super) async fn metrics(State(server): Shared) -> Result<impl IntoResponse, Problem> {
    let measures = server.measures.get_or(Measures::read(&server.engine));
    let measures = server.database.run(measures).await.ok();
    let page = server.metrics.render(measures.as_deref());
    let page = page.map_err(|error| Problem::new(Cause::Internal, error.to_string()))?;
    Ok(([(CONTENT_TYPE, metrics::MEDIA_TYPE)], page))
}

pub(super) async fn openapi(
    Extension(document): Extension<Arc<OpenApi>>,
    OriginalUri(uri): OriginalUri,
) -> impl IntoResponse {
    // Only a request shows the prefix that the application has nested the API under.
    let prefix = uri.path().strip_suffix("/openapi.json").unwrap_or_default();
    let mut document = OpenApi::clone(&document);
    document.servers = (!prefix.is_empty()).then(|| vec![Server::new(prefix)]);
    Json(document)
}
