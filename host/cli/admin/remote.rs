//! Sends requests to `turnwise serve`, and turns its problems into the errors of a command.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::body::{Body, Bytes, to_bytes};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::{Request, StatusCode, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};
use serde::Deserialize;
use tokio::time::timeout;

use super::routes::{Call, Routed};
use crate::cli::exit::bad_input;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Longer than a server takes to compile a component and give up on the database.
const REPLY_TIMEOUT: Duration = Duration::from_mins(5);

/// Shorter than a server keeps an idle connection, so that no request meets one as it closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

const LARGEST_REPLY: usize = 1 << 30;

/// The server or its database is out of reach, for now.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unavailable(String);

pub struct Remote {
    /// With no slash at its end.
    url: String,
    authorization: Option<HeaderValue>,
    client: Client<HttpsConnector<HttpConnector>, String>,
}

#[derive(Deserialize)]
struct Problem {
    /// Release 0.1 sends none.
    #[serde(default)]
    code: String,
    detail: String,
}

impl Remote {
    pub(super) fn new(url: &str, token: Option<String>) -> Result<Self> {
        check_url(url)?;
        let authorization = token.map(|token| HeaderValue::try_from(format!("Bearer {token}")));
        let authorization = authorization.transpose();
        Ok(Self {
            url: url.trim_end_matches('/').into(),
            authorization: authorization.map_err(|_| bad_input("the token is not plain text"))?,
            client: client()?,
        })
    }

    pub(super) async fn send<R: Routed>(&self, request: &R) -> Result<R::Reply> {
        let call = Call::of(request)?;
        let mut request = Request::builder()
            .method(call.method)
            .uri(format!("{}{}", self.url, call.target))
            .header(CONTENT_TYPE, "application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(call.body).map_err(bad_input)?;
        let (status, body) = timeout(REPLY_TIMEOUT, self.exchange(request))
            .await
            .unwrap_or_else(|silence| Err(silence.into()))
            .with_context(|| Unavailable(format!("no answer from {}", self.url)))?;
        if status != StatusCode::OK {
            return Err(self.refusal(status, &body));
        }
        serde_json::from_slice(&body)
            .with_context(|| format!("{} did not answer as Turnwise does", self.url))
    }

    async fn exchange(&self, request: Request<String>) -> Result<(StatusCode, Bytes)> {
        let (head, body) = self.client.request(request).await?.into_parts();
        Ok((head.status, to_bytes(Body::new(body), LARGEST_REPLY).await?))
    }

    /// A problem's `detail` is what the command would have said by itself.
    fn refusal(&self, status: StatusCode, body: &[u8]) -> anyhow::Error {
        let url = &self.url;
        let Problem { code, detail } = serde_json::from_slice(body).unwrap_or_else(|_| Problem {
            code: String::new(),
            detail: format!("{url} answered {status}"),
        });
        match (status.as_u16(), code.as_str()) {
            (400 | 413, _) | (_, "not_found") => bad_input(detail),
            (401, _) => anyhow!("{url} needs a valid token in TURNWISE_ADMIN_TOKEN"),
            (404 | 405, _) => anyhow!("{detail}; is --url right, and the server of this release?"),
            (502..=504, _) => Unavailable(detail).into(),
            _ => anyhow!(detail),
        }
    }
}

/// The refusal does not quote the URL, which may hold a password.
fn check_url(url: &str) -> Result<()> {
    let is_plain = |uri: Uri| {
        let has_no_user = uri.authority().is_some_and(|it| !it.as_str().contains('@'));
        matches!(uri.scheme_str(), Some("http" | "https")) && has_no_user
    };
    if url.parse().is_ok_and(is_plain) && !url.contains(['?', '#']) {
        return Ok(());
    }
    Err(bad_input(
        "--url (TURNWISE_URL) must be like https://jobs.example.com/prefix, with no user or query",
    ))
}

/// It trusts the system's authorities, or those in `SSL_CERT_FILE`, and follows no redirect.
fn client() -> Result<Client<HttpsConnector<HttpConnector>, String>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[allow(
        deprecated,
        reason = "sqlx brings ring too, and the alternative is a second library"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .wrap_connector(tcp);
    Ok(Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build(connector))
}
