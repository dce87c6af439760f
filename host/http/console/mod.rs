//! The console: pages that are rendered here, and forms that send [`admin`](crate::admin) requests.
//!
//! Every page and action is `console/NAME`, and names its subject in the query. So each link is
//! relative, and works under any prefix, even one that a proxy strips. Pages work without the
//! script, which keeps them fresh and sends their forms in place.

mod actions;
mod census;
mod html;
mod link;
mod pages;
mod palette;
mod respond;
mod visit;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Extension, Router};

use super::Server;
use super::access::Role;
use super::problem::Problem;
use census::SharedCensus;
use html::Page;
use palette::Palettes;
pub(super) use respond::refusal;
use visit::Visit;

const STYLE: &str = include_str!("assets/style.css");
const SCRIPT: &str = include_str!("assets/script.js");

/// What the pages keep between requests.
#[derive(Default)]
struct Memory {
    census: SharedCensus,
    palettes: Palettes,
}

/// A page's or an action's name, and the fields that it takes.
type Route = (&'static str, &'static [&'static str]);

/// Whoever reaches one has been admitted, and has a `Role` in the request's extensions.
pub(super) fn routes() -> Router<Arc<Server>> {
    let asset = |kind, text| get(async move || ([(CONTENT_TYPE, kind)], text));
    let named = pages::routes().into_iter().chain(actions::routes());
    named
        .fold(Router::new(), |router, (name, handler)| {
            router.route(&format!("/console/{name}"), handler)
        })
        .route("/", page(pages::overview::ROUTE, pages::overview::show).1)
        .route(
            "/console/style.css",
            asset("text/css; charset=utf-8", STYLE),
        )
        .route(
            "/console/script.js",
            asset("text/javascript; charset=utf-8", SCRIPT),
        )
        .layer(Extension(Arc::<Memory>::default()))
}

type Named = (&'static str, MethodRouter<Arc<Server>>);

fn page<F: Future<Output = Result<Page, Problem>> + Send + 'static>(
    route: Route,
    show: fn(Visit) -> F,
) -> Named {
    serve(MethodFilter::GET, route, show)
}

fn action<F: Future<Output = Result<Page, Problem>> + Send + 'static>(
    route: Route,
    act: fn(Visit) -> F,
) -> Named {
    serve(MethodFilter::POST, route, act)
}

fn serve<F: Future<Output = Result<Page, Problem>> + Send + 'static>(
    method: MethodFilter,
    (name, fields): Route,
    answer: fn(Visit) -> F,
) -> Named {
    let handler = move |State(server): State<Arc<Server>>,
                        Extension(memory): Extension<Arc<Memory>>,
                        Extension(role): Extension<Role>,
                        request: Request| async move {
        let (head, body) = request.into_parts();
        let mut visit = Visit::new(server, memory, role, name, &head);
        let page = match visit.read_form(body, fields).await {
            Ok(()) => answer(visit.clone()).await,
            Err(problem) => Err(problem),
        };
        respond::with(&visit, &head, page)
    };
    (name, on(method, handler))
}
