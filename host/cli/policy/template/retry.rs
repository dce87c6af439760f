//! Waits ten seconds longer after each failure, and gives up after a number of attempts.

use std::sync::OnceLock;

use exports::turnwise::policy::retry::{self, Failure, Schedule, Verdict};
use exports::turnwise::policy::setup;
use serde::Deserialize;

wit_bindgen::generate!({ world: "retry-policy" });
#[cfg(target_family = "wasm")]
export!(Policy);

/// What `--config` sets.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    max_attempts: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_attempts: 5 }
    }
}

static CONFIG: OnceLock<Config> = OnceLock::new();

fn config() -> &'static Config {
    CONFIG.get_or_init(Config::default)
}

pub struct Policy;

impl setup::Guest for Policy {
    fn configure(json: String) -> Result<(), String> {
        let config = serde_json::from_str(&json).map_err(|error| error.to_string())?;
        CONFIG.set(config).map_err(|_| "configured twice".into())
    }
}

fn verdict(now: u64, failure: &Failure) -> Verdict {
    if failure.deadline.is_some_and(|deadline| now >= deadline) {
        return Verdict::Park("parked: deadline passed".into());
    }
    if failure.attempts >= config().max_attempts {
        return Verdict::Park("parked: attempts exhausted".into());
    }
    let backoff_ms = 10_000 * u64::from(failure.attempts) + failure.seed % 1000;
    let delay_ms = failure.retry_after_ms.unwrap_or(backoff_ms);
    Verdict::Retry(Schedule {
        // Not from `now`: the host asks again later, and must get the same answer.
        retry_at: failure.last_failed_at.saturating_add(delay_ms),
        expires_at: failure.deadline,
    })
}

impl retry::Guest for Policy {
    fn decide(now: u64, failures: Vec<Failure>) -> Vec<Verdict> {
        failures
            .iter()
            .map(|failure| verdict(now, failure))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::retry::{Cause, Guest};
    use super::*;

    fn failure(attempts: u32) -> Failure {
        Failure {
            queue: "default".into(),
            task_type: "email".into(),
            key: "acme".into(),
            attributes: String::new(),
            priority: 5,
            attempts,
            cause: Cause::Failed,
            error_kind: String::new(),
            retry_after_ms: None,
            enqueued_at: 0,
            first_failed_at: 0,
            last_failed_at: 0,
            deadline: None,
            seed: 0,
        }
    }

    #[test]
    fn it_backs_off_and_then_gives_up() {
        let verdicts = Policy::decide(0, vec![failure(2), failure(5)]);
        assert!(matches!(verdicts[0], Verdict::Retry(next) if next.retry_at == 20_000));
        assert!(matches!(verdicts[1], Verdict::Park(_)));
    }
}
