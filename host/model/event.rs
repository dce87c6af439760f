use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Invalid, Role, Timestamp, names};

/// Something that happened to a task, a policy or a setting.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Event {
    /// Its place in the log. Reading after the last cursor seen misses nothing.
    pub cursor: i64,
    /// What happened.
    pub kind: EventKind,
    /// The task, unless it is about a policy or a setting.
    pub task_id: Option<i64>,
    /// The task's latest claim at the time.
    pub execution_id: Option<Uuid>,
    /// The queue, unless it is about the whole deployment.
    pub queue: Option<String>,
    /// The error, the reason for parking, or the policy or setting concerned.
    pub reason: Option<String>,
    /// The role of the HTTP request that caused it. None for what a task's own life or a background
    /// service caused, and for a change that was made with the database's own credentials.
    pub role: Option<Role>,
    /// When it happened.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub at: Timestamp,
}

impl Event {
    /// Leaves out what `role` may not read: a worker hears that an operator changed a setting, but not to what.
    #[cfg(feature = "http")]
    pub(crate) fn redact_for(&mut self, role: Role) {
        use EventKind::{KeyChanged, LimitsChanged, ScheduleChanged, SettingsChanged};
        let quotes_settings = matches!(
            self.kind,
            KeyChanged | LimitsChanged | ScheduleChanged | SettingsChanged
        );
        if role == Role::Worker && quotes_settings {
            self.reason = None;
        }
    }
}

/// What an [`Event`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A task was completed. Not written while retention is off.
    Done,
    /// A task failed or lost its lease, and waits for a retry.
    Failed,
    /// A task was parked.
    Parked,
    /// A task was cancelled.
    Cancelled,
    /// A parked task was made ready again.
    Redriven,
    /// An operator bound, unbound or rolled back a policy.
    PolicyChanged,
    /// A policy kept faulting, and its stand-in took over.
    PolicyQuarantined,
    /// One of the deployment's settings changed.
    SettingsChanged = 8,
    /// A key, a type or a queue with ready work has had no start for `max_stall`.
    KeyStalled,
    /// An operator changed the limits or the pause of a queue or of a task type.
    LimitsChanged,
    /// A closed batch had no live member left, and its `then` task was enqueued.
    BatchEnded,
    /// An operator changed or cleared a key's controls.
    KeyChanged,
    /// An operator set, paused, resumed or deleted a schedule.
    ScheduleChanged,
    /// An operator cancelled a batch.
    BatchCancelled,
    /// A batch was closed to new members.
    BatchClosed,
    /// An operator uploaded a component, to bind it later.
    ComponentStored,
    /// A kind that a later release wrote.
    // serde wants it last, and a cast must still give the number that it was released with.
    #[serde(other)]
    Unknown = 7,
}

impl EventKind {
    const ALL: [Self; 16] = [
        Self::Done,
        Self::Failed,
        Self::Parked,
        Self::Cancelled,
        Self::Redriven,
        Self::PolicyChanged,
        Self::PolicyQuarantined,
        Self::SettingsChanged,
        Self::KeyStalled,
        Self::LimitsChanged,
        Self::BatchEnded,
        Self::KeyChanged,
        Self::ScheduleChanged,
        Self::BatchCancelled,
        Self::BatchClosed,
        Self::ComponentStored,
    ];

    /// The name in JSON and SQL.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Parked => "parked",
            Self::Cancelled => "cancelled",
            Self::Redriven => "redriven",
            Self::PolicyChanged => "policy_changed",
            Self::PolicyQuarantined => "policy_quarantined",
            Self::SettingsChanged => "settings_changed",
            Self::KeyStalled => "key_stalled",
            Self::LimitsChanged => "limits_changed",
            Self::BatchEnded => "batch_ended",
            Self::KeyChanged => "key_changed",
            Self::ScheduleChanged => "schedule_changed",
            Self::BatchCancelled => "batch_cancelled",
            Self::BatchClosed => "batch_closed",
            Self::ComponentStored => "component_stored",
            Self::Unknown => "unknown",
        }
    }
}

impl FromStr for EventKind {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let kind = Self::ALL.into_iter().find(|kind| kind.as_str() == name);
        kind.ok_or_else(|| {
            let names = Self::ALL.map(Self::as_str).join(", ");
            Invalid::expected("kind", format_args!("one of {names}"), name)
        })
    }
}

/// Which events to read. One must meet every condition that is set.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct EventFilter {
    pub kind: Option<EventKind>,
    pub queue: Option<String>,
    pub task_id: Option<i64>,
    pub role: Option<Role>,
    /// Reads the log backwards.
    pub newest_first: bool,
}

impl EventFilter {
    pub fn validate(&self) -> Result<(), Invalid> {
        let queue = self.queue.as_deref();
        queue.map_or(Ok(()), |queue| names::check_name("queue", queue))
    }
}
