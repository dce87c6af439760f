//! What the OpenAPI document says beside the routes, which describe themselves.

use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

use super::problem::{self, Problem};

/// The document before any route is added.
pub(super) fn front_matter() -> OpenApi {
    #[derive(utoipa::OpenApi)]
    #[openapi(info(title = "Turnwise"), security(("token" = [])), components(schemas(Problem)))]
    struct Document;

    let mut document = <Document as utoipa::OpenApi>::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("token", bearer);
    document
}

/// Adds to each operation the problems that it can answer with.
pub(super) fn with_problems(mut document: OpenApi) -> OpenApi {
    for (path, item) in &mut document.paths.paths {
        let methods = [
            &mut item.get,
            &mut item.post,
            &mut item.put,
            &mut item.delete,
        ];
        for operation in methods.into_iter().flatten() {
            add_problems(path, operation);
        }
    }
    document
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
        (
            "404",
            "There is no such task, batch, schedule or route",
            true,
        ),
        ("408", "The body took too long to arrive", has_body),
        ("409", "The lease is lost", has_body && about_a_task),
        ("413", "The request has too many bytes or items", has_body),
        ("415", "The body has another media type", has_body),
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
