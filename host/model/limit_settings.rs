//! Operators' limits on a queue or a task type, which count the tasks of all keys together.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::keys::CAPS;
use super::{Invalid, KeySettings, Rate, Setting, Timestamp, duration, names};

/// A change to the limits of a queue or of a task type. Fields that it does not name keep their values.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct LimitChange {
    pub(crate) subject: LimitSubject,
    pub(crate) settings: Vec<Setting>,
    pub(crate) lasting: Option<Duration>,
}

/// What a limit is on.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LimitSubject {
    /// None for each queue separately.
    pub queue: Option<String>,
    /// None for the queue as a whole.
    pub task_type: Option<String>,
}

impl LimitChange {
    /// Limits all the tasks of `queue` together.
    pub fn queue(queue: impl Into<String>) -> Self {
        Self::each_queue().on_queue(queue)
    }

    /// Limits each queue separately, where the queue has no such limit of its own.
    pub fn each_queue() -> Self {
        Self {
            subject: LimitSubject::default(),
            settings: Vec::new(),
            lasting: None,
        }
    }

    /// Limits the tasks of one type, on each queue separately.
    pub fn task_type(task_type: impl Into<String>) -> Self {
        let mut change = Self::each_queue();
        change.subject.task_type = Some(task_type.into());
        change
    }

    /// Makes the change on this queue alone.
    pub fn on_queue(mut self, queue: impl Into<String>) -> Self {
        self.subject.queue = Some(queue.into());
        self
    }

    /// The most tasks leased at once: 1 to 1,000,000. `None` lifts the cap, one for each queue too.
    pub fn max_running(self, cap: impl Into<Option<u32>>) -> Self {
        self.with(Setting::MaxRunning(cap.into()))
    }

    /// The most starts per period. `None` lifts the rate, one for each queue too.
    pub fn rate(self, rate: impl Into<Option<Rate>>) -> Self {
        self.with(Setting::Rate(rate.into()))
    }

    /// Holds the tasks back, or lets them go again. For a whole queue this is the pause of
    /// [`Engine::pause_queue`](crate::Engine::pause_queue), which cannot be [`lasting`](Self::lasting).
    pub fn paused(self, paused: bool) -> Self {
        self.with(Setting::Paused(paused))
    }

    /// Lays the change over the earlier values for this long; then they return.
    pub fn lasting(self, duration: Duration) -> Self {
        Self {
            lasting: Some(duration),
            ..self
        }
    }

    fn with(mut self, setting: Setting) -> Self {
        setting.replace_in(&mut self.settings);
        self
    }

    /// Checks every field, as making the change does.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.subject.validate()?;
        if let Some(lasting) = self.lasting {
            duration::check_positive("for", lasting)?;
        }
        if self.settings.is_empty() {
            let problem = "name at least one of max_running, rate and paused";
            return Err(Invalid::new(self.subject.kind(), problem));
        }
        if self.queue_pause().is_some() && (self.lasting.is_some() || self.subject.queue.is_none())
        {
            let problem = "a queue is paused by its name, and until it is resumed";
            return Err(Invalid::new("paused", problem));
        }
        self.settings.iter().try_for_each(|setting| match setting {
            Setting::MaxRunning(Some(cap)) => Invalid::check_range("max_running", CAPS, *cap),
            _ => Ok(()),
        })
    }

    /// Whether it pauses or resumes a whole queue. That is stored apart from the layers.
    pub(crate) fn queue_pause(&self) -> Option<bool> {
        self.settings.iter().find_map(|setting| match setting {
            Setting::Paused(paused) if self.subject.task_type.is_none() => Some(*paused),
            _ => None,
        })
    }

    /// The settings that are stored as layers.
    pub(crate) fn layered(&self) -> Vec<Setting> {
        let mut settings = self.settings.clone();
        if self.queue_pause().is_some() {
            settings.retain(|setting| !matches!(setting, Setting::Paused(_)));
        }
        settings
    }
}

impl LimitSubject {
    pub fn new(queue: Option<&str>, task_type: Option<&str>) -> Self {
        Self {
            queue: queue.map(String::from),
            task_type: task_type.map(String::from),
        }
    }

    /// `queue` or `type`.
    pub fn kind(&self) -> &'static str {
        match self.task_type {
            Some(_) => "type",
            None => "queue",
        }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        if let Some(queue) = &self.queue {
            names::check_name("queue", queue)?;
        }
        match self.task_type.as_deref() {
            Some("*") => {
                let allowed = "one task type; to limit all types together, limit the queue";
                Err(Invalid::expected("type", allowed, "*"))
            }
            Some(task_type) => names::check_name("type", task_type),
            None => Ok(()),
        }
    }
}

impl fmt::Display for LimitSubject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.task_type, &self.queue) {
            (Some(task_type), _) => write!(formatter, "type {task_type}"),
            (None, Some(queue)) => write!(formatter, "queue {queue}"),
            (None, None) => formatter.write_str("each queue"),
        }
    }
}

/// What is set for a queue or a task type. A field that is `None` is not set here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LimitSettings {
    /// The queue; none means each queue separately.
    pub queue: Option<String>,
    /// The task type; none means the queue as a whole.
    #[serde(rename = "type")]
    pub task_type: Option<String>,
    /// The most tasks leased at once, over all keys.
    pub max_running: Option<u32>,
    /// The most starts per period, over all keys.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>))]
    pub rate: Option<Rate>,
    /// Whether the tasks are held back.
    pub paused: Option<bool>,
    /// Which of `max_running` and `rate` are lifted here, whatever is set for each queue.
    pub unlimited: Vec<String>,
    /// When the first of these values gives way to an earlier one.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub expires_at: Option<Timestamp>,
}

impl LimitSettings {
    /// A subject that has nothing set.
    pub(crate) fn unset(LimitSubject { queue, task_type }: LimitSubject) -> Self {
        Self {
            queue,
            task_type,
            ..Self::default()
        }
    }

    /// Limits are layered as keys' settings are, with the type, or `""`, in the place of the key.
    pub(crate) fn from_layered(layered: KeySettings) -> Self {
        Self {
            queue: layered.queue,
            task_type: Some(layered.key).filter(|task_type| !task_type.is_empty()),
            max_running: layered.max_running,
            rate: layered.rate,
            paused: layered.paused,
            unlimited: layered.unlimited,
            expires_at: layered.expires_at,
        }
    }

    pub(crate) fn subject(&self) -> LimitSubject {
        LimitSubject::new(self.queue.as_deref(), self.task_type.as_deref())
    }
}
