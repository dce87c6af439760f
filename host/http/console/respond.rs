//! Sends a page, or a problem: as a page to a browser, and as JSON to anything else.

use std::sync::LazyLock;

use axum::extract::OriginalUri;
use axum::http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use axum::response::{Html, IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use maud::Markup;
use sha2::{Digest, Sha256};

use super::html::{Page, layout};
use super::{STYLE, Visit};
use crate::http::problem::Problem;

/// The console's own files and nothing else. The hash is for a refusal, which cannot fetch its style.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    format!(
        "default-src 'none'; style-src 'self' 'sha256-{}'; script-src 'self'; connect-src 'self'; \
         img-src data:; base-uri 'self'; form-action 'self'; frame-ancestors 'none'",
        BASE64_STANDARD.encode(Sha256::digest(STYLE))
    )
});

pub(super) fn with(visit: &Visit, head: &Parts, page: Result<Page, Problem>) -> Response {
    let framed = |page| layout::document(visit, base(head).as_deref(), page);
    match page {
        Ok(page) => document(framed(page)),
        Err(problem) => explain(&head.headers, problem, |problem| {
            framed(Page::of_problem(problem, head.method == Method::GET))
        }),
    }
}

/// What a caller that is not admitted sees.
pub(in crate::http) fn refusal(headers: &HeaderMap, problem: Problem) -> Response {
    explain(headers, problem, layout::refusal)
}

fn explain(
    headers: &HeaderMap,
    problem: Problem,
    page: impl FnOnce(&Problem) -> Markup,
) -> Response {
    let accepted = headers.get(ACCEPT).and_then(|value| value.to_str().ok());
    if !accepted.is_some_and(|types| types.contains("text/html")) {
        return problem.into_response();
    }
    let page = document(page(&problem));
    let (mut head, _json) = problem.into_response().into_parts();
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove(CONTENT_LENGTH);
    (head, page).into_response()
}

fn document(page: Markup) -> Response {
    let policy = [(CONTENT_SECURITY_POLICY, POLICY.as_str())];
    (policy, Html(page.into_string())).into_response()
}

/// The way to `console/` from the root, which under a prefix may lack its last slash.
fn base(head: &Parts) -> Option<String> {
    let OriginalUri(whole) = head.extensions.get()?;
    let (_, last) = whole.path().rsplit_once('/')?;
    (head.uri.path() == "/").then(|| match last {
        "" => "./console/".into(),
        _ => format!("./{last}/console/"),
    })
}
