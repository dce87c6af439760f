//! Backs off exponentially, with jitter, until the task's deadline or the end of a window that
//! opens at its first failure.
//!
//! Its weakness: it treats every error alike and each task alone. A task that can never succeed is
//! retried for the whole window, and an outage is probed by every task that it hit.

use std::cell::Cell;

use bindings::exports::turnwise::policy::retry::{self, Failure, Schedule, Verdict};
use bindings::exports::turnwise::policy::setup;
use policy_config::Config;

/// The types and traits of `wit/policy.wit`.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "retry-policy" });

    #[cfg(target_family = "wasm")]
    use super::RetryWindow;
    #[cfg(target_family = "wasm")]
    export!(RetryWindow);
}

const HOUR_MS: u64 = 3_600_000;

#[derive(Clone, Copy)]
struct Settings {
    initial_delay_ms: u64,
    max_delay_ms: u64,
    jitter: f64,
    window_ms: Option<u64>,
    max_attempts: Option<u32>,
}

const DEFAULTS: Settings = Settings {
    initial_delay_ms: 1000,
    max_delay_ms: HOUR_MS,
    jitter: 0.2,
    window_ms: Some(24 * HOUR_MS),
    max_attempts: None,
};

thread_local! {
    static SETTINGS: Cell<Settings> = const { Cell::new(DEFAULTS) };
}

/// The policy.
pub struct RetryWindow;

impl setup::Guest for RetryWindow {
    fn configure(json: String) -> Result<(), String> {
        let fields = [
            "initial_delay",
            "max_delay",
            "jitter",
            "window",
            "max_attempts",
        ];
        let config = Config::parse(&json, &fields)?;
        // A default gives way to the one delay that the operator did set.
        let (initial_delay_ms, max_delay_ms) =
            match (config.millis("initial_delay")?, config.millis("max_delay")?) {
                (Some(initial), Some(max)) if initial > max => {
                    return Err("`initial_delay` must be at most `max_delay`".into());
                }
                (initial, max) => {
                    let initial = initial.unwrap_or(DEFAULTS.initial_delay_ms);
                    (initial, max.unwrap_or(DEFAULTS.max_delay_ms.max(initial)))
                }
            };
        let window_ms = config.millis("window")?.or(DEFAULTS.window_ms);
        SETTINGS.set(Settings {
            initial_delay_ms,
            max_delay_ms,
            jitter: config.fraction("jitter")?.unwrap_or(DEFAULTS.jitter),
            window_ms: window_ms.filter(|_| !config.is_null("window")),
            max_attempts: config.count("max_attempts", 1..=u32::MAX.into())?,
        });
        Ok(())
    }
}

impl retry::Guest for RetryWindow {
    fn decide(now: u64, failures: Vec<Failure>) -> Vec<Verdict> {
        let settings = SETTINGS.get();
        failures
            .iter()
            .map(|failure| settings.verdict(now, failure))
            .collect()
    }
}

impl Settings {
    fn verdict(&self, now: u64, failure: &Failure) -> Verdict {
        let window_end = self
            .window_ms
            .map(|window| failure.first_failed_at.saturating_add(window));
        let expires_at = window_end.into_iter().chain(failure.deadline).min();
        if expires_at.is_some_and(|expiry| now >= expiry) {
            return Verdict::Park("parked: retry window expired".into());
        }
        if self.max_attempts.is_some_and(|max| failure.attempts >= max) {
            return Verdict::Park("parked: attempts exhausted".into());
        }
        let delay = failure
            .retry_after_ms
            .unwrap_or_else(|| self.backoff_ms(failure));
        Verdict::Retry(Schedule {
            retry_at: failure.last_failed_at.saturating_add(delay),
            expires_at,
        })
    }

    /// Jitter only shortens a delay, so retries stay spread out at `max_delay` without passing it.
    fn backoff_ms(&self, failure: &Failure) -> u64 {
        let growth = 2_u64.saturating_pow(failure.attempts.saturating_sub(1));
        let full = self
            .initial_delay_ms
            .saturating_mul(growth)
            .min(self.max_delay_ms);
        // Fibonacci hashing spreads even consecutive seeds evenly from 0 to 1.
        let chance = failure.seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) as f64 / u64::MAX as f64;
        full - (full as f64 * self.jitter * chance) as u64
    }
}
