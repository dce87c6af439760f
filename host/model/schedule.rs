//! A task that is enqueued again and again, at the times that a cron expression gives.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Invalid, Limits, NewTask, Payload, TaskTemplate, Timestamp, Timetable, names};

/// A schedule to store. Its fields are checked when it is set, or by [`NewSchedule::validate`].
///
/// ```
/// # use turnwise::{Limits, NewSchedule, NewTask};
/// let nightly = NewSchedule::new("nightly", "30 2 * * *", NewTask::new("report"))
///     .time_zone("Europe/Berlin");
/// nightly.validate(&Limits::default())?;
/// # Ok::<(), turnwise::Invalid>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct NewSchedule {
    pub(crate) name: String,
    cron: String,
    time_zone: String,
    missed: Missed,
    task: NewTask,
}

/// A [`NewSchedule`] that has passed its checks, spelled as it is stored.
pub(crate) struct CheckedSchedule {
    pub name: String,
    pub timetable: Timetable,
    pub missed: Missed,
    pub task: TaskTemplate,
}

impl NewSchedule {
    /// Enqueues `task` at each time of `cron`, in UTC. That has five fields, or six with seconds first.
    /// `name` has 1 to 128 characters.
    pub fn new(name: impl Into<String>, cron: impl Into<String>, task: NewTask) -> Self {
        Self {
            name: name.into(),
            cron: cron.into(),
            time_zone: "UTC".into(),
            missed: Missed::default(),
            task,
        }
    }

    /// The zone whose clocks the cron expression reads, by its IANA name, such as `Europe/Berlin`.
    pub fn time_zone(self, time_zone: impl Into<String>) -> Self {
        Self {
            time_zone: time_zone.into(),
            ..self
        }
    }

    /// What becomes of the ticks that pass while no host runs.
    pub fn missed(self, missed: Missed) -> Self {
        Self { missed, ..self }
    }

    /// Checks every field, as setting the schedule does.
    pub fn validate(&self, limits: &Limits) -> Result<(), Invalid> {
        self.checked(limits).map(drop)
    }

    pub(crate) fn checked(&self, limits: &Limits) -> Result<CheckedSchedule, Invalid> {
        names::check_name("name", &self.name)?;
        let timetable = Timetable::new(&self.cron, &self.time_zone)?;
        // Some expressions are well formed and never come true, such as the 30th of February.
        timetable.after(Timestamp::UNIX_EPOCH)?;
        Ok(CheckedSchedule {
            name: self.name.clone(),
            timetable,
            missed: self.missed,
            task: TaskTemplate::for_schedule(&self.task, limits)?,
        })
    }
}

/// What becomes of a schedule's ticks when they could not be enqueued on time.
///
/// Ticks that are at most 5 seconds late are never missed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Missed {
    /// None is enqueued, but for the latest if it is at most a minute late.
    Skip,
    /// Only the latest is enqueued.
    #[default]
    Once,
    /// Each is enqueued, oldest first.
    All,
}

impl Missed {
    /// The name in JSON and SQL.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::Once => "once",
            Self::All => "all",
        }
    }
}

impl fmt::Display for Missed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl FromStr for Missed {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        [Self::Skip, Self::Once, Self::All]
            .into_iter()
            .find(|missed| missed.as_str() == text)
            .ok_or_else(|| Invalid::expected("missed", "skip, once or all", text))
    }
}

/// A stored schedule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Schedule {
    /// Its name.
    pub name: String,
    /// Five fields, or six with seconds first.
    pub cron: String,
    /// The zone whose clocks `cron` reads.
    pub time_zone: String,
    /// What becomes of the ticks that pass while no host runs.
    pub missed: Missed,
    /// Whether it is paused.
    pub paused: bool,
    /// Its next tick; none while it is paused.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub next_at: Option<Timestamp>,
    /// The latest tick that was enqueued.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub last_at: Option<Timestamp>,
    /// That tick's task.
    pub last_task_id: Option<i64>,
    /// Why the next tick could not be enqueued at the last try. It is tried again.
    pub error: Option<String>,
    /// What each tick enqueues, as [`NewTask::from_json`] reads it.
    #[cfg_attr(feature = "http", schema(value_type = Object))]
    pub task: Payload,
}
