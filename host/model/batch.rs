//! A set of tasks that are counted together, and the task that follows them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Invalid, Timestamp};

/// A batch as it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Batch {
    /// What its members give as their `batch`.
    pub id: i64,
    /// Whether it takes members, and whether it has ended.
    pub state: BatchState,
    /// Every member that was ever added.
    pub total: u64,
    /// The members that are done.
    pub done: u64,
    /// The members that are parked.
    pub parked: u64,
    /// The members that were cancelled.
    pub cancelled: u64,
    /// When it was opened.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub opened_at: Timestamp,
    /// When it was cancelled as a whole.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub cancelled_at: Option<Timestamp>,
    /// When it ended.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub ended_at: Option<Timestamp>,
    /// The id of its `then` task, once that is enqueued.
    pub then_id: Option<i64>,
    /// Why its `then` task could not be enqueued at the last try. It is tried again.
    pub error: Option<String>,
}

impl Batch {
    /// The members that are ready, running or waiting for a retry.
    pub fn live(&self) -> u64 {
        self.total
            .saturating_sub(self.done + self.parked + self.cancelled)
    }
}

/// How far a [`Batch`] has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BatchState {
    /// Any task may join it. It does not end, even with no live member.
    Open,
    /// Only its live members' children may join it. It ends once it has no live member.
    Closed,
    /// Its `then` task has been enqueued.
    Ended,
}

impl BatchState {
    /// The name in JSON and SQL.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Closed => "closed",
            Self::Ended => "ended",
        }
    }
}

impl fmt::Display for BatchState {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl FromStr for BatchState {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        [Self::Open, Self::Closed, Self::Ended]
            .into_iter()
            .find(|state| state.as_str() == text)
            .ok_or_else(|| Invalid::expected("state", "open, closed or ended", text))
    }
}
