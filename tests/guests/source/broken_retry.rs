//! A retry policy that retries 7 seconds after a failure and never expires. Its config changes that:
//!
//! - `fault` breaks it; with `on_type`, only when it is shown a task of that type.
//! - `delay_ms` is another delay, and `retry_at` a literal time.
//! - `park` parks with that text, `repeat` times over.
#![cfg(target_family = "wasm")]

use std::sync::OnceLock;

use bindings::exports::turnwise::policy::retry::{self, Failure, Schedule, Verdict};
use bindings::exports::turnwise::policy::setup;
use policy_config::Config;

#[allow(unsafe_code)]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "retry-policy" });

    use super::Broken;
    export!(Broken);
}

static SETTINGS: OnceLock<Broken> = OnceLock::new();

struct Broken {
    on_type: Option<String>,
    delay_ms: u64,
    retry_at: Option<u64>,
    park: Option<String>,
    repeat: usize,
}

impl setup::Guest for Broken {
    fn configure(json: String) -> Result<(), String> {
        let fields = ["fault", "on_type", "delay_ms", "retry_at", "park", "repeat"];
        let config = Config::parse(&json, &fields)?;
        let number = |name| config.count::<u64>(name, 0..=u64::MAX);
        let settings = Broken {
            on_type: test_guests::text(&config, "on_type")?,
            delay_ms: number("delay_ms")?.unwrap_or(7000),
            retry_at: number("retry_at")?,
            park: test_guests::text(&config, "park")?,
            repeat: number("repeat")?.unwrap_or(1) as usize,
        };
        SETTINGS.set(settings).map_err(|_| "configured twice")?;
        test_guests::choose(&config, &[])
    }
}

impl retry::Guest for Broken {
    fn decide(_now: u64, failures: Vec<Failure>) -> Vec<Verdict> {
        let Some(settings) = SETTINGS.get() else {
            std::process::abort()
        };
        let shown = |poison: &String| failures.iter().any(|failure| failure.task_type == *poison);
        if settings.on_type.as_ref().is_none_or(shown) && test_guests::commit() == "wrong" {
            return Vec::new();
        }
        let verdict = |failure: &Failure| match &settings.park {
            Some(text) => Verdict::Park(text.repeat(settings.repeat)),
            None => {
                let delayed = failure.last_failed_at.saturating_add(settings.delay_ms);
                Verdict::Retry(Schedule {
                    retry_at: settings.retry_at.unwrap_or(delayed),
                    expires_at: None,
                })
            }
        };
        failures.iter().map(verdict).collect()
    }
}
