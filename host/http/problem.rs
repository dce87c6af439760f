//! Every error, as RFC 9457 problem details.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Error;
use crate::model::{Invalid, TaskState};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

/// Parsers quote what they refuse, however long it is.
const LONGEST_DETAIL: usize = 500;

/// Why a request failed (RFC 9457).
#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Problem {
    /// Always `about:blank`: the status tells the kinds apart.
    r#type: &'static str,
    /// The name of the status.
    title: &'static str,
    /// The HTTP status.
    pub status: u16,
    /// The cause, and the limit if one was passed.
    detail: Box<str>,
    /// The field that was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<Box<str>>,
    /// The place in the batch of the item that was refused, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    /// After a lost lease: the task's state, unless it is no longer kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<TaskState>,
    #[serde(skip)]
    challenge: Option<&'static str>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let mut detail: String = detail.into();
        if detail.len() > LONGEST_DETAIL {
            detail.replace_range(detail.floor_char_boundary(LONGEST_DETAIL).., "…");
        }
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: detail.into(),
            field: None,
            index: None,
            state: None,
            challenge: None,
        }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub fn unauthorized(challenge: &'static str, detail: &str) -> Self {
        Self {
            challenge: Some(challenge),
            ..Self::new(StatusCode::UNAUTHORIZED, detail)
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
        let problem = Self::bad_request(invalid.to_string());
        Self {
            field: Some(invalid.field.into()),
            ..problem
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(invalid) => invalid.into(),
            Error::InvalidTask { index, invalid } => Self::from(invalid).at("tasks", index),
            Error::LeaseLost { state, .. } => Self {
                state,
                ..Self::new(StatusCode::CONFLICT, error.to_string())
            },
            Error::NotFound(_) => Self::new(StatusCode::NOT_FOUND, error.to_string()),
            Error::Schema(detail) => Self::unavailable(detail),
            // Such as a character that the database's encoding lacks, or a value past its limits.
            _ if has_sqlstate(&error, &["22", "54"]) => Self::bad_request(error.to_string()),
            // A login that is refused and a database that is gone are outages too.
            _ if error.is_transient() || has_sqlstate(&error, &["28", "3D"]) => {
                tracing::debug!(%error, "a request found the database unavailable");
                Self::unavailable("the database is unavailable; try again")
            }
            _ => {
                tracing::error!(%error, "a request failed");
                Self::new(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "the server's log has the cause",
                )
            }
        }
    }
}

fn has_sqlstate(error: &Error, classes: &[&str]) -> bool {
    let Error::Database(sqlx::Error::Database(error)) = error else {
        return false;
    };
    error
        .code()
        .is_some_and(|code| classes.iter().any(|class| code.starts_with(class)))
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
