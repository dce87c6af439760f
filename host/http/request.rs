//! Extractors that refuse with a [`Problem`], and never hold more than the limit.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::problem::{Cause, Problem};
use super::{Server, fields};

/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

/// The parameters in the path, by name, so that the prefix may have its own.
pub(super) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match extract::Path::from_request_parts(parts, state).await {
            Ok(extract::Path(parameters)) => Ok(Self(parameters)),
            Err(rejection) => Err(Problem::malformed(rejection.body_text())),
        }
    }
}

pub(super) struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        match extract::Query::try_from_uri(&parts.uri) {
            Ok(extract::Query(parameters)) => Ok(Self(parameters)),
            Err(rejection) => Err(Problem::malformed(rejection.body_text())),
        }
    }
}

/// A body that says it is JSON. An empty one stands for `{}`.
pub(super) struct JsonBody(Vec<u8>);

impl JsonBody {
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, Problem> {
        let text = str::from_utf8(&self.0)
            .map_err(|error| Problem::malformed(format!("the body must be UTF-8: {error}")))?;
        parse_text(text)
    }

    /// For a body with a worker's error text, which is recorded whatever bytes it holds.
    pub fn parse_lossy<T: DeserializeOwned>(self) -> Result<T, Problem> {
        let text = String::from_utf8_lossy(&self.0);
        match text.contains('\0') {
            true => parse_text(&text.replace('\0', "\u{fffd}")),
            false => parse_text(&text),
        }
    }
}

fn parse_text<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    let text = text.trim_start_matches('\u{feff}');
    fields::object(if text.is_empty() { "{}" } else { text })
}

impl FromRequest<Arc<Server>> for JsonBody {
    type Rejection = Problem;

    async fn from_request(request: Request, server: &Arc<Server>) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        if let Err(problem) = check_format(&parts.headers, &body) {
            discard(body.into_data_stream());
            return Err(problem);
        }
        let limits = server.limits;
        let bytes = timeout(limits.timeout, read(body, limits.bytes))
            .await
            .map_err(|_| {
                let limit = humantime::format_duration(limits.timeout);
                Problem::new(
                    Cause::BodyTooSlow,
                    format!("the body must arrive within {limit}"),
                )
            })?;
        bytes.map(Self)
    }
}

/// A browser sends this content type to another origin only after a preflight, which is never granted.
fn check_format(headers: &HeaderMap, body: &Body) -> Result<(), Problem> {
    let is_json = match headers.get(CONTENT_TYPE) {
        Some(value) => value.to_str().is_ok_and(|value| {
            let essence = value.split(';').next().unwrap_or_default();
            essence.trim().eq_ignore_ascii_case("application/json")
        }),
        None => body.is_end_stream(),
    };
    let refusal = if !is_json {
        "send the header `Content-Type: application/json`"
    } else if headers
        .get(CONTENT_ENCODING)
        .is_some_and(|encoding| encoding != "identity")
    {
        "send the body without a Content-Encoding"
    } else {
        return Ok(());
    };
    Err(Problem::new(Cause::UnsupportedMediaType, refusal))
}

async fn read(body: Body, limit: usize) -> Result<Vec<u8>, Problem> {
    let announced = body.size_hint().lower();
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    if announced <= limit as u64 {
        loop {
            match chunks.next().await {
                None => return Ok(bytes),
                Some(Ok(chunk)) if bytes.len() + chunk.len() > limit => break,
                Some(Ok(chunk)) => bytes.extend_from_slice(&chunk),
                Some(Err(error)) => {
                    return Err(Problem::malformed(format!("the body broke off: {error}")));
                }
            }
        }
    }
    discard(chunks);
    let detail = format!("a request may have at most {limit} bytes (max_request_bytes)");
    Err(Problem::new(Cause::TooLarge, detail))
}

/// Many clients send the whole body before they read. If the connection closed under them, they
/// would see a broken pipe and never the refusal.
pub(super) fn discard(mut chunks: BodyDataStream) {
    tokio::spawn(timeout(LINGER, async move {
        while let Some(Ok(_)) = chunks.next().await {}
    }));
}
