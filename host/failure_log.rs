//! Logs the failures of something that is tried again and again, without flooding the log.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use tokio::time::Instant;

use crate::Error;

/// While one kind of failure lasts, it is logged this often.
const REPEAT_EVERY: Duration = Duration::from_secs(30);

/// Logs a first failure at once, its repeats now and then with their count, and the recovery.
pub(crate) struct FailureLog {
    /// What is being tried, as the subject of a sentence.
    subject: String,
    /// When each kind of failure was last logged. Two kinds that alternate are both thinned.
    warned_at: HashMap<String, Instant>,
    unlogged: u64,
    /// Whether the log's last word on the subject is a warning.
    shows_failure: bool,
}

impl FailureLog {
    pub fn new(subject: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            warned_at: HashMap::new(),
            unlogged: 0,
            shows_failure: false,
        }
    }

    pub fn failed(&mut self, error: &Error) {
        // A full disk and a lost connection share a code, and neither may hide the other.
        let sqlstate = error.sqlstate();
        self.warn(
            sqlstate.as_deref().unwrap_or(error.code()),
            error.code(),
            error,
        );
    }

    /// Like [`failed`](Self::failed), for a failure that is not an [`Error`].
    pub fn failed_with(&mut self, code: &'static str, error: &dyn Display) {
        self.warn(code, code, error);
    }

    fn warn(&mut self, kind: &str, code: &'static str, error: &dyn Display) {
        if let Some(failures) = self.count(kind, Instant::now()) {
            tracing::warn!(%error, code, failures, "{} failed", self.subject);
            self.shows_failure = true;
        }
    }

    pub fn succeeded(&mut self) {
        if std::mem::take(&mut self.shows_failure) {
            tracing::info!("{} works again", self.subject);
        }
    }

    /// Counts a failure. If a warning is due, returns how many failures it stands for.
    fn count(&mut self, kind: &str, now: Instant) -> Option<u64> {
        self.unlogged += 1;
        if self
            .warned_at
            .get(kind)
            .is_some_and(|at| now < *at + REPEAT_EVERY)
        {
            return None;
        }
        self.warned_at.insert(kind.into(), now);
        Some(std::mem::take(&mut self.unlogged))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_counted_and_a_new_kind_of_failure_is_logged_at_once() {
        let (mut log, start) = (FailureLog::new("a test"), Instant::now());
        let failures = [
            (0, "a"),
            (1, "a"),
            (29, "a"),
            (30, "a"),
            (31, "b"),
            (32, "a"),
            (33, "b"),
        ];
        let warnings =
            failures.map(|(second, code)| log.count(code, start + Duration::from_secs(second)));
        assert_eq!(
            warnings,
            [Some(1), None, None, Some(3), Some(1), None, None]
        );
    }
}
