//! The OpenAPI document, gathered from the handlers and their types.

use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa::{Modify, OpenApi};

use super::problem::{self, Problem};
use super::routes::{claims, inspect, keys, outcomes, service, tasks};

#[derive(OpenApi)]
#[openapi(
    info(title = "Turnwise"),
    security(("token" = [])),
    paths(
        tasks::enqueue,
        tasks::show,
        claims::claim,
        outcomes::complete,
        outcomes::fail,
        outcomes::heartbeat,
        outcomes::release,
        outcomes::record,
        keys::set,
        keys::clear,
        inspect::fairness,
        inspect::events,
        service::health,
        service::metrics,
    ),
    components(schemas(Problem)),
    modifiers(&Conventions),
)]
struct Document;

/// The document of an API that is nested under `prefix`.
pub(super) fn document(prefix: &str) -> openapi::OpenApi {
    let mut document = Document::openapi();
    document.servers = (!prefix.is_empty()).then(|| vec![openapi::Server::new(prefix)]);
    document
}

/// What holds for every operation.
struct Conventions;

impl Modify for Conventions {
    fn modify(&self, document: &mut openapi::OpenApi) {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document
            .components
            .get_or_insert_default()
            .add_security_scheme("token", bearer);
        for (path, item) in &mut document.paths.paths {
            for operation in [
                &mut item.get,
                &mut item.post,
                &mut item.put,
                &mut item.delete,
            ]
            .into_iter()
            .flatten()
            {
                add_problems(path, operation);
            }
        }
    }
}

fn add_problems(path: &str, operation: &mut Operation) {
    let (has_body, about_a_task) = (operation.request_body.is_some(), path.contains("{id}"));
    let problems = [
        ("400", "The request was refused, and nothing changed", true),
        ("401", "The token is missing or wrong", true),
        (
            "403",
            "The token may not do this; or, without tokens, the Host or Origin is foreign",
            true,
        ),
        ("404", "There is no such task or route", true),
        ("408", "The body took too long to arrive", has_body),
        ("409", "The lease is lost", has_body && about_a_task),
        ("413", "The request has too many bytes or items", has_body),
        ("415", "The body is not application/json", has_body),
        (
            "503",
            "The database is unavailable, or the server is stopping: try again",
            true,
        ),
    ];
    for (status, description, _) in problems.into_iter().filter(|(.., applies)| *applies) {
        let content = Content::new(Some(Ref::from_schema_name("Problem")));
        let response = ResponseBuilder::new()
            .description(description)
            .content(problem::MEDIA_TYPE, content);
        operation
            .responses
            .responses
            .insert(status.into(), response.build().into());
    }
}
