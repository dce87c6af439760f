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

const JSON: &str = "application/json";
const WASM: &str = "application/wasm";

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
        let bytes = receive(request, JSON, server.limits.bytes, server).await;
        bytes.map(Self)
    }
}

/// A [`JsonBody`] with room for a component in base64.
pub(super) struct JsonWithComponent(pub JsonBody);

impl FromRequest<Arc<Server>> for JsonWithComponent {
    type Rejection = Problem;

    async fn from_request(request: Request, server: &Arc<Server>) -> Result<Self, Problem> {
        let bytes = receive(request, JSON, limit_with_component(server), server).await;
        bytes.map(JsonBody).map(Self)
    }
}

/// A body that says it is WebAssembly.
pub(super) struct WasmBody(pub Vec<u8>);

impl FromRequest<Arc<Server>> for WasmBody {
    type Rejection = Problem;

    async fn from_request(request: Request, server: &Arc<Server>) -> Result<Self, Problem> {
        let bytes = receive(request, WASM, limit_with_component(server), server).await;
        bytes.map(Self)
    }
}

fn limit_with_component(server: &Server) -> usize {
    let component = server.engine.deployment().sandbox_limits().component_bytes;
    let as_base64 = component.div_ceil(3).saturating_mul(4);
    server.limits.bytes.saturating_add(as_base64)
}

async fn receive(
    request: Request,
    media_type: &str,
    limit: usize,
    server: &Server,
) -> Result<Vec<u8>, Problem> {
    let (parts, body) = request.into_parts();
    if let Err(problem) = check_format(&parts.headers, &body, media_type) {
        discard(body.into_data_stream());
        return Err(problem);
    }
    let patience = server.limits.timeout;
    timeout(patience, read(body, limit)).await.map_err(|_| {
        let patience = humantime::format_duration(patience);
        let detail = format!("the body must arrive within {patience}");
        Problem::new(Cause::BodyTooSlow, detail)
    })?
}

/// A browser sends these media types to another origin only after a preflight, which is never granted.
fn check_format(headers: &HeaderMap, body: &Body, media_type: &str) -> Result<(), Problem> {
    let is_declared = match headers.get(CONTENT_TYPE) {
        Some(value) => value.to_str().is_ok_and(|value| {
            let essence = value.split(';').next().unwrap_or_default();
            essence.trim().eq_ignore_ascii_case(media_type)
        }),
        None => body.is_end_stream(),
    };
    let refusal = if !is_declared {
        format!("send the header `Content-Type: {media_type}`")
    } else if headers
        .get(CONTENT_ENCODING)
        .is_some_and(|encoding| encoding != "identity")
    {
        "send the body without a Content-Encoding".into()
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
