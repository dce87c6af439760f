//! The routes about the server itself.

use axum::Json;
use axum::extract::{OriginalUri, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Reply, Shared};
use crate::http::openapi::document;
use crate::http::problem::Problem;
use crate::http::{dashboard, metrics};

#[derive(Serialize, ToSchema)]
pub(in crate::http) struct Healthy {
    /// Always `ok`.
    status: &'static str,
}

/// Check that the server reaches its tables
#[utoipa::path(
    get, path = "/healthz", tag = "service", security(()),
    responses((status = OK, description = "It does", body = Healthy)),
)]
pub(in crate::http) async fn health(State(server): Shared) -> Reply<Healthy> {
    server.database.run(server.engine.now()).await?;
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
pub(in crate::http) async fn metrics(State(server): Shared) -> Result<impl IntoResponse, Problem> {
    let counts = server
        .database
        .run(server.surveys.counts(&server.engine))
        .await
        .ok();
    let page = server.metrics.render(counts.as_deref());
    let page =
        page.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(CONTENT_TYPE, metrics::MEDIA_TYPE)], page))
}

pub(super) async fn openapi(OriginalUri(uri): OriginalUri) -> impl IntoResponse {
    Json(document(
        uri.path().strip_suffix("/openapi.json").unwrap_or_default(),
    ))
}

pub(super) async fn dashboard(State(server): Shared) -> Result<impl IntoResponse, Problem> {
    let (surveys, engine) = (&server.surveys, &server.engine);
    let both = async { tokio::try_join!(surveys.counts(engine), surveys.history(engine)) };
    let (counts, history) = server.database.run(both).await?;
    let page = dashboard::page(engine.schema(), &counts, &history);
    Ok((
        [(CONTENT_SECURITY_POLICY, dashboard::POLICY.as_str())],
        Html(page),
    ))
}
