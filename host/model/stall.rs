//! What the watchdog finds.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Timestamp;
use super::rulings::{Kind, Subject};

/// Why a key with ready work has had no start for `max_stall`. `Display` says it in a clause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StallCause {
    /// An operator's pause, cap or rate holds it.
    Limit,
    /// A more urgent tier has work.
    Tier,
    /// An ordering policy decides, and older tasks stand before its own.
    Backlog,
    /// The policy gives it no more while its other tasks run.
    Running,
    /// The policy passes it over, or no worker takes its tasks. The host starts one if a worker can.
    Policy,
    /// A governor holds it. The host starts one of its tasks.
    Governor,
}

/// A key, a type or a queue that has waited too long.
#[derive(Debug, Clone)]
pub(crate) struct Stall {
    pub subject: Subject,
    pub since: Timestamp,
    pub cause: StallCause,
    /// The task to start whatever policies say.
    pub rescue: Option<i64>,
}

/// How long each of a queue's policies may keep something from starting.
#[derive(Debug, Clone)]
pub(crate) struct Patience {
    pub policy: Duration,
    /// By the revision that their rulings are stored under.
    pub governors: Vec<(i64, Duration)>,
}

impl Patience {
    pub fn of_governor(&self, governor: i64) -> Duration {
        let own = self
            .governors
            .iter()
            .find(|(revision, _)| *revision == governor);
        own.map_or(self.policy, |(_, patience)| *patience)
    }

    pub fn least(&self) -> Duration {
        self.governors
            .iter()
            .map(|(_, patience)| *patience)
            .fold(self.policy, Duration::min)
    }
}

impl StallCause {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Limit => "limit",
            Self::Tier => "tier",
            Self::Backlog => "backlog",
            Self::Running => "running",
            Self::Policy => "policy",
            Self::Governor => "governor",
        }
    }
}

impl fmt::Display for StallCause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Limit => "a pause, a cap or a rate holds it",
            Self::Tier => "a more urgent priority has work",
            Self::Backlog => "it is behind other keys' backlog, which `fair-share` would prevent",
            Self::Running => "the policy gives it no more while its other tasks run",
            Self::Policy => "the policy passes it over, or no worker takes its tasks",
            Self::Governor => "a governor holds it",
        })
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            subject,
            since,
            cause,
            ..
        } = self;
        match subject.kind {
            Kind::Key | Kind::Type => {
                write!(out, "the {} {}", subject.kind.as_str(), subject.name)?
            }
            Kind::Queue | Kind::Unruled => write!(out, "the whole queue")?,
        }
        write!(
            out,
            " has had no start since {}: {cause}",
            since.format("%F %T UTC")
        )
    }
}
