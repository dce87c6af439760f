use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::Timestamp;

/// One execution of a task, from its claim to its outcome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AttemptRecord {
    /// Its place among the task's executions, from 1. Those that spent no attempt count too.
    pub number: u32,
    /// Names its claim.
    pub execution_id: Option<Uuid>,
    /// When it was claimed.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub started_at: Option<Timestamp>,
    /// When its outcome was recorded; none while it runs.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub ended_at: Option<Timestamp>,
    /// How it ended.
    pub outcome: AttemptOutcome,
    /// The text of its failure.
    pub error: Option<String>,
    /// The kind of its failure, if that had one.
    pub error_kind: Option<String>,
}

/// How an execution ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AttemptOutcome {
    /// It has not ended.
    Running,
    /// The task is done.
    Completed,
    /// Its worker reported a failure.
    Failed,
    /// Its lease ran out.
    Expired,
    /// Its worker gave the task back.
    Released,
    /// Its worker gave the task back, to run after a delay.
    Snoozed,
    /// The task was cancelled while it ran.
    Cancelled,
    /// An outcome that a later release wrote.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for AttemptOutcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
