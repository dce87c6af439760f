mod attempt;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

pub use attempt::{AttemptOutcome, AttemptRecord};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Completion, DEFAULT_CLASS, Invalid, Payload, Timestamp};

/// A stored task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Task {
    /// Unique within the schema, and never reused.
    pub id: i64,
    /// The queue that it is on.
    pub queue: String,
    /// What kind of work it is.
    #[serde(rename = "type")]
    pub task_type: String,
    /// The JSON that it was enqueued with.
    #[cfg_attr(feature = "http", schema(value_type = Value))]
    pub payload: Payload,
    /// 0 to 9, lower first.
    pub priority: u8,
    /// The tenant.
    pub fairness_key: Option<String>,
    /// 1 to 1000.
    pub fairness_weight: u16,
    /// The capabilities that a worker must have.
    pub requires: Vec<String>,
    /// When it was enqueued.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub enqueued_at: Timestamp,
    /// When it became, or becomes, claimable.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub available_at: Timestamp,
    /// It never starts after this.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub deadline: Option<Timestamp>,
    /// The key that keeps duplicates out while it is live.
    pub unique_key: Option<String>,
    /// The task that it inherited from.
    pub parent: Option<i64>,
    /// Where it is in its life.
    pub state: TaskState,
    /// How often it was claimed, not counting releases.
    pub attempts: u32,
    /// Names the latest claim.
    pub execution_id: Option<Uuid>,
    /// When the lease runs out, while it is leased.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub lease_expires_at: Option<Timestamp>,
    /// When it runs again, while it waits for a retry.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub retry_at: Option<Timestamp>,
    /// Why it is parked.
    pub reason: Option<String>,
    /// The text of its latest failure.
    pub last_error: Option<String>,
    /// The kind of its latest failure, if that had one.
    pub error_kind: Option<String>,
    /// The part of its key that it belongs to: a user, an endpoint or a document.
    pub flow: Option<String>,
    /// Whether it waits for the earlier ordered tasks of its queue, key and flow.
    #[serde(default)]
    pub ordered: bool,
    /// The batch that it is a member of.
    pub batch: Option<i64>,
    /// The task with the same unique key that must end before this one starts.
    pub behind: Option<i64>,
    /// It is parked when this many attempts have failed.
    pub max_attempts: Option<u32>,
    /// How long after its claim an execution is failed.
    #[serde(default, with = "duration_text")]
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, example = "30s"))]
    pub timeout: Option<Duration>,
    /// The JSON object that it was enqueued with, beside the payload.
    #[cfg_attr(feature = "http", schema(value_type = Option<Object>))]
    pub metadata: Option<Payload>,
    /// What a heartbeat last said of the work, in this execution or an earlier one.
    #[cfg_attr(feature = "http", schema(value_type = Option<Value>))]
    pub progress: Option<Payload>,
    /// What its worker completed it with.
    #[cfg_attr(feature = "http", schema(value_type = Option<Value>))]
    pub result: Option<Payload>,
}

impl Task {
    /// The lease of the latest claim. For a task never claimed, one that every outcome refuses.
    pub fn lease(&self) -> Lease {
        Lease::new(self.id, self.execution_id.unwrap_or_default())
    }

    /// The fairness key, or `__default__` for a task without one.
    pub fn class(&self) -> &str {
        self.fairness_key.as_deref().unwrap_or(DEFAULT_CLASS)
    }

    /// The `traceparent` in its metadata, if that is text which a header can hold.
    pub fn traceparent(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct TraceContext {
            traceparent: String,
        }

        let TraceContext { traceparent } = self.metadata.as_ref()?.parse().ok()?;
        Some(traceparent).filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic()))
    }

    /// The task as `completion` leaves it.
    pub(crate) fn completed(self, completion: &Completion) -> Self {
        Self {
            state: TaskState::Done,
            lease_expires_at: None,
            result: completion.result.clone(),
            ..self
        }
    }
}

/// A duration in JSON, as users write one.
mod duration_text {
    use std::time::Duration;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::model::parse_duration;

    pub fn serialize<S: Serializer>(span: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        span.map(|span| humantime::format_duration(span).to_string())
            .serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        let span = text.map(|text| parse_duration("timeout", &text));
        span.transpose().map_err(D::Error::custom)
    }
}

/// One claim of one task: what a heartbeat or an outcome must present.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Lease {
    /// The task.
    pub id: i64,
    /// The claim.
    pub execution_id: Uuid,
}

impl Lease {
    /// The lease with these two ids.
    pub fn new(id: i64, execution_id: Uuid) -> Self {
        Self { id, execution_id }
    }
}

/// Where a task is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskState {
    /// Claimable once its `available_at` has come.
    Ready,
    /// With a worker.
    Leased,
    /// Failed, and waiting for the retry scan.
    RetryWait,
    /// Given up on, until someone redrives or cancels it.
    Parked,
    /// Completed.
    Done,
    /// Cancelled.
    Cancelled,
    /// A state that a later release wrote. This release leaves such a task alone.
    Unknown,
}

impl TaskState {
    const ALL: [Self; 6] = [
        Self::Ready,
        Self::Leased,
        Self::RetryWait,
        Self::Parked,
        Self::Done,
        Self::Cancelled,
    ];

    /// The name in JSON and SQL.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Leased => "leased",
            Self::RetryWait => "retry_wait",
            Self::Parked => "parked",
            Self::Done => "done",
            Self::Cancelled => "cancelled",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl FromStr for TaskState {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        Self::ALL
            .into_iter()
            .find(|state| state.as_str() == name)
            .ok_or_else(|| {
                Invalid::expected(
                    "state",
                    format!("one of {}", Self::ALL.map(Self::as_str).join(", ")),
                    name,
                )
            })
    }
}
