//! What keeps a task from starting.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Rate, StallCause, Timestamp};

/// One thing that keeps a task from starting. `Display` says it in a sentence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "hold", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's sentence names its fields")]
pub enum Hold {
    /// It is not available `until` then.
    #[non_exhaustive]
    Delay { until: Timestamp },
    /// It failed, and is retried at `until`.
    #[non_exhaustive]
    Backoff { until: Timestamp },
    /// Its `deadline` has passed, so the next scan parks it.
    #[non_exhaustive]
    Deadline { deadline: Timestamp },
    /// It is parked for this `reason`.
    #[non_exhaustive]
    Parked { reason: String },
    /// Its queue is paused.
    QueuePaused,
    /// Its key is paused.
    KeyPaused,
    /// Its key has `running` tasks, and may have `max_running`.
    #[non_exhaustive]
    Cap { running: u32, max_running: u32 },
    /// Its key has used up its `rate` `until` then.
    #[non_exhaustive]
    Rate { rate: Rate, until: Timestamp },
    /// Only a worker with the capabilities that it `requires` can take it.
    #[non_exhaustive]
    Capability { requires: Vec<String> },
    /// This many `tasks` of a more urgent tier are ready.
    #[non_exhaustive]
    Tier { tasks: u64 },
    /// This many other `keys` have their turn first.
    #[non_exhaustive]
    Turn { keys: u64 },
    /// This many older `tasks` come first: of its key and flow under a sharing policy, else of its tier.
    #[non_exhaustive]
    Backlog { tasks: u64 },
    /// This `governor` holds its `subject`, which is `key`, `type` or `queue`, for this `reason`.
    #[non_exhaustive]
    Governor {
        governor: String,
        subject: String,
        reason: String,
    },
    /// Its key has had no start `since` then, for this `cause`.
    #[non_exhaustive]
    Stalled { since: Timestamp, cause: StallCause },
    /// It is ordered, and the earlier `task` of its flow has yet to be done or cancelled.
    #[non_exhaustive]
    Order { task: i64 },
    /// This `task`, which has the same unique key, has not ended.
    #[non_exhaustive]
    Twin { task: i64 },
    /// Its flow has `running` tasks, and may have `max_running`.
    #[non_exhaustive]
    FlowCap { running: u32, max_running: u32 },
    /// This many other `flows` of its key take turns with its own.
    #[non_exhaustive]
    FlowTurn { flows: u64 },
    /// Its type is paused.
    TypePaused,
    /// Its `subject`, which is `type` or `queue`, has `running` tasks, and may have `max_running`.
    #[non_exhaustive]
    SharedCap {
        subject: String,
        running: u32,
        max_running: u32,
    },
    /// Its `subject`, which is `type` or `queue`, has used up its `rate` `until` then.
    #[non_exhaustive]
    SharedRate {
        subject: String,
        rate: Rate,
        until: Timestamp,
    },
}

impl fmt::Display for Hold {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Delay { until } => write!(out, "it is delayed until {until}"),
            Self::Backoff { until } => write!(out, "it failed, and is in backoff until {until}"),
            Self::Deadline { deadline } => write!(
                out,
                "its deadline passed at {deadline}; the next scan parks it"
            ),
            Self::Parked { reason } => {
                write!(out, "it stays until it is redriven or cancelled ({reason})")
            }
            Self::QueuePaused => write!(out, "its queue is paused"),
            Self::KeyPaused => write!(out, "its key is paused"),
            Self::Cap {
                running,
                max_running,
            } => write!(
                out,
                "its key is at its cap: {running} of {max_running} running"
            ),
            Self::Rate { rate, until } => {
                write!(out, "its key has used up its rate of {rate} until {until}")
            }
            Self::Capability { requires } => write!(
                out,
                "it needs a worker with the capability {}",
                requires.join(" and ")
            ),
            Self::Tier { tasks } => write!(out, "a more urgent priority tier has {tasks} ready"),
            Self::Turn { keys } => write!(out, "its key's turn comes after that of {keys} more"),
            Self::Backlog { tasks } => write!(out, "it is behind a backlog of {tasks}"),
            Self::Governor {
                governor,
                subject,
                reason,
            } => write!(out, "the governor {governor} holds its {subject}: {reason}"),
            Self::Stalled { since, cause } => {
                write!(out, "its key has had no start since {since}: {cause}")
            }
            Self::Order { task } => write!(
                out,
                "it is ordered, and waits for task {task} of its flow to be done or cancelled"
            ),
            Self::Twin { task } => write!(out, "task {task} has its unique key, and has not ended"),
            Self::FlowCap {
                running,
                max_running,
            } => write!(
                out,
                "its flow is at its cap: {running} of {max_running} running"
            ),
            Self::FlowTurn { flows } => {
                write!(out, "its flow takes turns with {flows} more of its key")
            }
            Self::TypePaused => write!(out, "its type is paused"),
            Self::SharedCap {
                subject,
                running,
                max_running,
            } => write!(
                out,
                "its {subject} is at its cap: {running} of {max_running} running"
            ),
            Self::SharedRate {
                subject,
                rate,
                until,
            } => write!(
                out,
                "its {subject} has used up its rate of {rate} until {until}"
            ),
        }
    }
}
