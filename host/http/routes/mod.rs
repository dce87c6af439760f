//! The table of routes, and what every request passes through.

mod batches;
mod claims;
mod deployment;
mod inspect;
mod keys;
mod limits;
mod outcomes;
mod policies;
mod schedules;
mod service;
mod task_changes;
mod tasks;

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::access::Audience;
use super::problem::{Cause, Problem};
use super::{Server, console, openapi, request};

type Shared = State<Arc<Server>>;
type Reply<T> = Result<Json<T>, Problem>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct QueuePath {
    /// The queue's name.
    #[param(min_length = 1, max_length = 128, example = "default")]
    queue: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct TaskPath {
    /// The task's id.
    #[param(example = 1)]
    id: i64,
}

/// What is left after a removal.
#[derive(Serialize, ToSchema)]
struct Cleared<Settings> {
    #[serde(flatten)]
    settings: Settings,
    /// Whether anything was set there.
    cleared: bool,
}

/// The routes that the OpenAPI document describes, by who may call them. Each handler's attribute
/// gives its method and path to both the router and the document.
fn documented() -> [(Audience, OpenApiRouter<Arc<Server>>); 3] {
    let open = OpenApiRouter::default()
        .routes(routes!(service::health))
        .routes(routes!(service::liveness));
    let work = OpenApiRouter::default()
        .merge(tasks::routes())
        .routes(routes!(claims::claim))
        .routes(routes!(outcomes::complete))
        .routes(routes!(outcomes::fail))
        .routes(routes!(outcomes::heartbeat))
        .routes(routes!(outcomes::release))
        .routes(routes!(outcomes::record))
        .routes(routes!(batches::open))
        .routes(routes!(batches::show))
        .routes(routes!(batches::close))
        .routes(routes!(inspect::fairness))
        .routes(routes!(inspect::events))
        .routes(routes!(service::metrics));
    let admin = OpenApiRouter::default()
        .routes(routes!(inspect::tasks))
        .routes(routes!(inspect::queues))
        .routes(routes!(inspect::classes))
        .routes(routes!(task_changes::cancel))
        .routes(routes!(task_changes::redrive))
        .routes(routes!(keys::list))
        .routes(routes!(keys::set, keys::clear))
        .routes(routes!(keys::set_everywhere, keys::clear_everywhere))
        .routes(routes!(limits::list))
        .routes(routes!(limits::set_queue))
        .routes(routes!(limits::clear_queue))
        .routes(routes!(limits::pause_queue))
        .routes(routes!(limits::resume_queue))
        .routes(routes!(limits::set_type, limits::clear_type))
        .routes(routes!(batches::list))
        .routes(routes!(batches::cancel))
        .routes(routes!(schedules::list))
        .routes(routes!(schedules::set, schedules::show, schedules::delete))
        .routes(routes!(schedules::pause))
        .routes(routes!(schedules::resume))
        .routes(routes!(policies::upload))
        .routes(routes!(policies::list, policies::bind))
        .routes(routes!(policies::history))
        .routes(routes!(policies::roll_back))
        .routes(routes!(policies::unbind))
        .routes(routes!(deployment::apply))
        .routes(routes!(deployment::doctor))
        .routes(routes!(deployment::settings))
        .routes(routes!(deployment::set_setting));
    [
        (Audience::Anyone, open),
        (Audience::Workers, work),
        (Audience::Admins, admin),
    ]
}

pub(super) fn router<S>(server: Arc<Server>) -> Router<S> {
    let only = |audience| from_fn_with_state((server.clone(), audience), admit);
    let mut api = OpenApiRouter::with_openapi(openapi::front_matter());
    for (audience, routes) in documented() {
        api = api.merge(routes.route_layer(only(audience)));
    }
    let (api, operations) = api.split_for_parts();
    let document = Arc::new(openapi::with_problems(operations));
    let openapi = get(service::openapi).layer(Extension(document));
    api.route("/openapi.json", openapi.route_layer(only(Audience::Anyone)))
        .merge(console::routes().route_layer(only(Audience::AdminsInBrowsers)))
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route)
        .layer(from_fn_with_state(server.clone(), observe))
        .with_state(server)
}

/// Puts the caller's `Role` in the request's extensions, or refuses it.
async fn admit(
    State((server, audience)): State<(Arc<Server>, Audience)>,
    mut request: Request,
    next: Next,
) -> Response {
    match server.access.admit(&request, audience) {
        Ok(role) => {
            if let Some(role) = role {
                request.extensions_mut().insert(role);
            }
            next.run(request).await
        }
        Err(problem) if audience == Audience::AdminsInBrowsers => {
            let refusal = console::refusal(request.headers(), problem);
            refuse(request, refusal)
        }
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
    refuse(request, Problem::new(Cause::WrongMethod, detail))
}

async fn no_route(request: Request) -> Response {
    let detail = format!(
        "no route matches {}; /openapi.json lists them",
        request.uri().path()
    );
    refuse(request, Problem::new(Cause::NoRoute, detail))
}

fn refuse(request: Request, refusal: impl IntoResponse) -> Response {
    request::discard(request.into_body().into_data_stream());
    refusal.into_response()
}
