//! The table of routes, and what every request passes through.

pub(super) mod claims;
pub(super) mod inspect;
pub(super) mod keys;
pub(super) mod outcomes;
pub(super) mod service;
pub(super) mod tasks;

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde::Deserialize;
use utoipa::IntoParams;

use super::access::Audience;
use super::problem::Problem;
use super::{Server, request};

type Shared = State<Arc<Server>>;
type Reply<T> = Result<Json<T>, Problem>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct QueuePath {
    /// The queue's name.
    #[param(min_length = 1, max_length = 128, example = "default")]
    queue: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct TaskPath {
    /// The task's id.
    #[param(example = 1)]
    id: i64,
}

pub(super) fn router<S>(server: Arc<Server>) -> Router<S> {
    let only = |audience| from_fn_with_state((server.clone(), audience), admit);
    let open = Router::new()
        .route("/healthz", get(service::health))
        .route("/openapi.json", get(service::openapi))
        .route_layer(only(Audience::Anyone));
    let work = Router::new()
        .route("/v1/queues/{queue}/tasks", post(tasks::enqueue))
        .route("/v1/queues/{queue}/claims", post(claims::claim))
        .route("/v1/queues/{queue}/fairness", get(inspect::fairness))
        .route("/v1/tasks/{id}", get(tasks::show))
        .route("/v1/tasks/{id}/complete", post(outcomes::complete))
        .route("/v1/tasks/{id}/fail", post(outcomes::fail))
        .route("/v1/tasks/{id}/heartbeat", post(outcomes::heartbeat))
        .route("/v1/tasks/{id}/release", post(outcomes::release))
        .route("/v1/outcomes", post(outcomes::record))
        .route("/v1/events", get(inspect::events))
        .route("/metrics", get(service::metrics))
        .route_layer(only(Audience::Workers));
    let admin = Router::new()
        .route(
            "/v1/queues/{queue}/keys/{key}",
            put(keys::set).delete(keys::clear),
        )
        .route_layer(only(Audience::Admins));
    let pages = Router::new()
        .route("/", get(service::dashboard))
        .route_layer(only(Audience::AdminsInBrowsers));
    open.merge(work)
        .merge(admin)
        .merge(pages)
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route)
        .layer(from_fn_with_state(server.clone(), observe))
        .with_state(server)
}

async fn admit(
    State((server, audience)): State<(Arc<Server>, Audience)>,
    request: Request,
    next: Next,
) -> Response {
    match server.access.check(&request, audience) {
        Ok(()) => next.run(request).await,
        Err(problem) => refuse(request, problem),
    }
}

async fn observe(State(server): Shared, request: Request, next: Next) -> Response {
    let (started, route) = (
        Instant::now(),
        request.extensions().get::<MatchedPath>().cloned(),
    );
    let mut response = next.run(request).await;
    let route = route.as_ref().map_or("", MatchedPath::as_str);
    server
        .metrics
        .observe(route, response.status(), started.elapsed());
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn wrong_method(request: Request) -> Response {
    let detail = format!(
        "this route does not take {}; see the Allow header",
        request.method()
    );
    refuse(
        request,
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail),
    )
}

async fn no_route(request: Request) -> Response {
    let detail = format!(
        "no route matches {}; /openapi.json lists them",
        request.uri().path()
    );
    refuse(request, Problem::new(StatusCode::NOT_FOUND, detail))
}

fn refuse(request: Request, problem: Problem) -> Response {
    request::discard(request.into_body().into_data_stream());
    problem.into_response()
}
