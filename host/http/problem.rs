//! Every error, as RFC 9457 problem details.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Error;
use crate::model::text::shorten;
use crate::model::{Invalid, TaskState};
use crate::policy::PolicyError;

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

/// Parsers quote what they refuse, however long it is.
const LONGEST_DETAIL: usize = 500;

/// Why a request failed (RFC 9457).
#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Problem {
    /// Always `about:blank`: `code` tells the kinds apart.
    r#type: &'static str,
    /// The name of the status.
    pub title: &'static str,
    /// The HTTP status.
    pub status: u16,
    /// What kind of problem it is, in a word that never changes. Later releases may add more.
    ///
    /// 400: `invalid`, `malformed`, `policy_refused`. 401: `unauthorized`. 403: `forbidden`.
    /// 404: `not_found`, `no_route`. 405: `wrong_method`. 408: `body_too_slow`. 409: `lease_lost`.
    /// 413: `too_large`. 415: `unsupported_media_type`. 500: `database_error`, `stand_in_failed`,
    /// `undecodable`, `internal`. 503: `database_unavailable`, `timed_out`, `schema_mismatch`,
    /// `stopping`, `runtime_stopped`, `unhealthy`.
    #[schema(example = "lease_lost")]
    pub code: &'static str,
    /// The cause, and the limit if one was passed. Its words may change.
    pub detail: Box<str>,
    /// The field that was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<Box<str>>,
    /// The place in the batch of the item that was refused, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    /// After a lost lease: the task's state, unless it is no longer kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<TaskState>,
    #[serde(skip)]
    pub challenge: Option<&'static str>,
}

/// What the server refuses by itself. An error of the engine brings its own [code](Error::code).
#[derive(Debug, Clone, Copy)]
pub(super) enum Cause {
    /// The request cannot be read as what the route takes.
    Malformed,
    /// It can, but a value is not allowed.
    Invalid,
    Unauthorized,
    Forbidden,
    NoRoute,
    WrongMethod,
    BodyTooSlow,
    TooLarge,
    UnsupportedMediaType,
    Internal,
    DatabaseUnavailable,
    TimedOut,
    Stopping,
    Unhealthy,
}

impl Cause {
    fn status_and_code(self) -> (StatusCode, &'static str) {
        match self {
            Self::Malformed => (StatusCode::BAD_REQUEST, "malformed"),
            Self::Invalid => (StatusCode::BAD_REQUEST, "invalid"),
            Self::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Self::Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
            Self::NoRoute => (StatusCode::NOT_FOUND, "no_route"),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, "wrong_method"),
            Self::BodyTooSlow => (StatusCode::REQUEST_TIMEOUT, "body_too_slow"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Self::UnsupportedMediaType => {
                (StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type")
            }
            Self::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
            Self::DatabaseUnavailable => (StatusCode::SERVICE_UNAVAILABLE, "database_unavailable"),
            Self::TimedOut => (StatusCode::SERVICE_UNAVAILABLE, "timed_out"),
            Self::Stopping => (StatusCode::SERVICE_UNAVAILABLE, "stopping"),
            Self::Unhealthy => (StatusCode::SERVICE_UNAVAILABLE, "unhealthy"),
        }
    }
}

impl Problem {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        let (status, code) = cause.status_and_code();
        Self::with_code(status, code, detail)
    }

    fn with_code(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code,
            detail: shorten(&detail.into(), LONGEST_DETAIL).into(),
            field: None,
            index: None,
            state: None,
            challenge: None,
        }
    }

    pub fn malformed(detail: impl Into<String>) -> Self {
        Self::new(Cause::Malformed, detail)
    }

    pub fn unauthorized(challenge: &'static str, detail: &str) -> Self {
        Self {
            challenge: Some(challenge),
            ..Self::new(Cause::Unauthorized, detail)
        }
    }

    /// The same problem, in the item at `index` of the request's `list`.
    pub fn at(self, list: &str, index: usize) -> Self {
        Self {
            detail: format!("{list}[{index}]: {}", self.detail).into(),
            index: Some(index),
            ..self
        }
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        let problem = Self::new(Cause::Invalid, invalid.to_string());
        Self {
            field: Some(invalid.field.into()),
            ..problem
        }
    }
}

impl Problem {
    /// Keeps back a cause that is not the caller's business, which `Database::problem` logs.
    pub fn of(error: &Error) -> Self {
        const LOGGED: &str = "the server's log has the cause";
        const OUTAGE: &str = "the database is unavailable; try again";
        let code = error.code();
        let told = |status| Self::with_code(status, code, error.to_string());
        match error {
            Error::Invalid(invalid) => invalid.clone().into(),
            Error::InvalidTask { index, invalid } => {
                Self::from(invalid.clone()).at("tasks", *index)
            }
            Error::LeaseLost { state, .. } => Self {
                state: *state,
                ..told(StatusCode::CONFLICT)
            },
            Error::NotFound(_) | Error::BatchNotFound(_) | Error::ScheduleNotFound(_) => {
                told(StatusCode::NOT_FOUND)
            }
            Error::Schema(_) => told(StatusCode::SERVICE_UNAVAILABLE),
            Error::Policy(PolicyError::Sandbox(_)) => Self::new(Cause::Internal, LOGGED),
            Error::Policy(_) => told(StatusCode::BAD_REQUEST),
            // Such as a character that the database's encoding lacks, or a value past its limits.
            _ if error.has_sqlstate(&["22", "54"]) => Self::new(Cause::Invalid, error.to_string()),
            // A login that is refused and a database that is gone are outages too.
            _ if error.has_sqlstate(&["28", "3D"]) => Self::new(Cause::DatabaseUnavailable, OUTAGE),
            _ if error.is_transient() => {
                Self::with_code(StatusCode::SERVICE_UNAVAILABLE, code, OUTAGE)
            }
            _ => Self::with_code(StatusCode::INTERNAL_SERVER_ERROR, code, LOGGED),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], Json(&self)).into_response();
        let headers = response.headers_mut();
        if let Some(challenge) = self.challenge {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        }
        if status == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
