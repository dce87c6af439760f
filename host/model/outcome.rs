use std::time::Duration;

use super::duration::parse_retry_after;
use super::{Invalid, Limits, Payload};

/// How one execution of a task ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The work is done.
    Complete,
    /// The work failed; the retry policy decides what follows.
    Fail(Failure),
    /// The work was not started: the task returns to its place, with no attempt spent.
    Release,
    /// The work is done, and the worker has more to say about it.
    CompleteWith(Completion),
    /// The work must wait: the task is ready again after this delay, with no attempt spent.
    Snooze(Duration),
}

/// A worker's account of work that is done.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct Completion {
    pub(crate) cost: Option<u64>,
    pub(crate) result: Option<Payload>,
}

/// Costs are summed as floating-point numbers, which are exact up to here.
pub(crate) const HIGHEST_COST: u64 = 1 << 53;

impl Outcome {
    /// What it says of the work, if that is done.
    pub(crate) fn completion(&self) -> Option<Completion> {
        match self {
            Self::Complete => Some(Completion::new()),
            Self::CompleteWith(completion) => Some(completion.clone()),
            Self::Fail(_) | Self::Release | Self::Snooze(_) => None,
        }
    }

    pub(crate) fn validate(&self, limits: &Limits) -> Result<(), Invalid> {
        match self {
            Self::CompleteWith(Completion {
                result: Some(result),
                ..
            }) => result.check("result", limits),
            _ => Ok(()),
        }
    }
}

impl Completion {
    /// Says no more than [`Outcome::Complete`].
    pub fn new() -> Self {
        Self::default()
    }

    /// What the execution cost, in a unit of your own: tokens, bytes, cents. Governors are shown it.
    /// Default: 1.
    pub fn cost(self, cost: u64) -> Self {
        Self {
            cost: Some(cost.min(HIGHEST_COST)),
            ..self
        }
    }

    /// What the work gave, within the [`Limits`] of a payload. The task keeps it as its
    /// [`result`](crate::Task::result) until retention removes it.
    pub fn result(self, result: Payload) -> Self {
        Self {
            result: Some(result),
            ..self
        }
    }

    pub(crate) fn result_bytes(&self) -> usize {
        self.result.as_ref().map_or(0, |json| json.as_json().len())
    }

    /// Like [`cost`](Self::cost), from a number as any language prints it. Other text is ignored with
    /// a warning, since a refusal would lose the outcome.
    #[doc(hidden)]
    pub fn cost_text(self, text: &str) -> Self {
        match parse_cost(text) {
            Ok(cost) => self.cost(cost),
            Err(invalid) => {
                tracing::warn!("a completion is recorded without its {invalid}");
                self
            }
        }
    }
}

fn parse_cost(text: &str) -> Result<u64, Invalid> {
    let number = text
        .trim()
        .parse()
        .ok()
        .filter(|cost: &f64| cost.is_finite() && *cost >= 0.0);
    let cost = number.map(|cost| cost.round() as u64);
    cost.ok_or_else(|| Invalid::expected("cost", "a whole number, 0 or more", text))
}

/// A worker's account of a failure. Its text is cleaned and cut to size, never refused.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Failure {
    pub(crate) error: String,
    pub(crate) kind: String,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) cost: Option<u64>,
    pub(crate) permanent: bool,
    pub(crate) timed_out: bool,
    /// The worker stopped the task for its own reasons, so nothing is held against the task.
    pub(crate) interrupted: bool,
}

impl Failure {
    /// A failure that the task keeps as its `last_error`.
    pub fn new(error: impl Into<String>) -> Self {
        Self {
            error: error.into(),
            kind: String::new(),
            retry_after: None,
            cost: None,
            permanent: false,
            timed_out: false,
            interrupted: false,
        }
    }

    /// The failure of an execution that was stopped at `limit`.
    pub(crate) fn past_timeout(limit: Duration) -> Self {
        let limit = humantime::format_duration(limit);
        Self::new(format!("timed out after {limit}")).timed_out()
    }

    /// A short label for the retry policy, such as `rate-limited`.
    pub fn kind(self, kind: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            ..self
        }
    }

    /// Asks the retry policy for this delay.
    pub fn retry_after(self, delay: Duration) -> Self {
        Self {
            retry_after: Some(delay),
            ..self
        }
    }

    /// Like [`retry_after`](Self::retry_after), from a duration or the seconds of a `Retry-After`
    /// header. Text that is neither is ignored, and the error says so.
    #[doc(hidden)]
    pub fn retry_after_text(self, text: &str) -> Self {
        match parse_retry_after(text) {
            Ok(delay) => self.retry_after(delay),
            Err(invalid) => self.ignoring(&invalid),
        }
    }

    /// What the execution cost, as in [`Completion::cost`].
    pub fn cost(self, cost: u64) -> Self {
        Self {
            cost: Some(cost.min(HIGHEST_COST)),
            ..self
        }
    }

    /// Like [`cost`](Self::cost), from a number as any language prints it. Other text is ignored, and
    /// the error says so.
    #[doc(hidden)]
    pub fn cost_text(self, text: &str) -> Self {
        match parse_cost(text) {
            Ok(cost) => self.cost(cost),
            Err(invalid) => self.ignoring(&invalid),
        }
    }

    /// Notes an optional field that could not be read, since a refusal would lose the failure.
    pub(crate) fn ignoring(mut self, invalid: &Invalid) -> Self {
        self.error += &format!(" (ignored {invalid})");
        self
    }

    /// Parks the task without asking the retry policy.
    pub fn permanent(self) -> Self {
        Self {
            permanent: true,
            ..self
        }
    }

    /// Tells the retry policy that the work ran out of time.
    pub fn timed_out(self) -> Self {
        Self {
            timed_out: true,
            ..self
        }
    }
}
