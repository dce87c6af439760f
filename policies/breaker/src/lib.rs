//! A circuit breaker. A key or a type that keeps failing is held for a while, and then gets one task
//! as a probe. If that succeeds the hold ends; if it fails, the next hold is twice as long.
//!
//! Its weakness: a tick gives counts, not their order, so one success in a second clears that second's
//! failures. And a probe is the oldest ready task, which may be broken in itself.

use std::cell::Cell;

use bindings::exports::turnwise::governor::governing::{
    self, Decision, Limits, Ruling, Tick, TypeRuling, Usage,
};
use bindings::exports::turnwise::policy::setup;
use policy_config::{Config, memo};

/// The types and traits of `wit/governor/governor.wit`.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: ["../../wit", "../../wit/governor"],
        world: "turnwise:governor/governor",
        generate_all,
    });

    #[cfg(target_family = "wasm")]
    use super::Breaker;
    #[cfg(target_family = "wasm")]
    export!(Breaker);
}

#[derive(Clone, Copy)]
struct Settings {
    by_key: bool,
    by_type: bool,
    failures: f64,
    cool_off_ms: f64,
    max_cool_off_ms: f64,
    retry_budget: Option<f64>,
}

const DEFAULTS: Settings = Settings {
    by_key: true,
    by_type: false,
    failures: 5.0,
    cool_off_ms: 30_000.0,
    max_cool_off_ms: 120_000.0,
    retry_budget: None,
};

thread_local! {
    static SETTINGS: Cell<Settings> = const { Cell::new(DEFAULTS) };
}

/// The governor.
pub struct Breaker;

impl setup::Guest for Breaker {
    fn configure(json: String) -> Result<(), String> {
        let known = ["by", "failures", "cool_off", "max_cool_off", "retry_budget"];
        let config = Config::parse(&json, &known)?;
        let by = config.text("by", r#""key", "type" or "both""#, |text| {
            ["key", "type", "both"]
                .contains(&text)
                .then(|| (text != "type", text != "key"))
        })?;
        let (by_key, by_type) = by.unwrap_or((DEFAULTS.by_key, DEFAULTS.by_type));
        let millis = |name, default| {
            config
                .millis(name)
                .map(|ms| ms.map_or(default, |ms| ms as f64))
        };
        let cool_off_ms = millis("cool_off", DEFAULTS.cool_off_ms)?.max(1.0);
        let failures = config.count::<u32>("failures", 1..=1_000_000)?;
        SETTINGS.set(Settings {
            by_key,
            by_type,
            failures: failures.map_or(DEFAULTS.failures, f64::from),
            cool_off_ms,
            max_cool_off_ms: millis("max_cool_off", DEFAULTS.max_cool_off_ms)?.max(cool_off_ms),
            retry_budget: config.number("retry_budget", 1000)?,
        });
        Ok(())
    }
}

impl governing::Guest for Breaker {
    fn govern(tick: Tick) -> Decision {
        let Settings {
            by_key, by_type, ..
        } = SETTINGS.get();
        let rule = |watched: bool, usage, memo| match watched {
            true => Circuit::read(memo)
                .after(usage, tick.now as f64)
                .ruling(tick.now),
            false => Circuit::default().ruling(tick.now),
        };
        let keys = tick.keys.iter().map(|key| {
            let TypeRuling {
                limits,
                review_at,
                memo,
            } = rule(by_key, &key.usage, &key.memo);
            Ruling {
                price: 1.0,
                limits,
                review_at,
                memo,
            }
        });
        let types = tick
            .task_types
            .iter()
            .map(|shown| rule(by_type, &shown.usage, &shown.memo));
        Decision {
            keys: keys.collect(),
            task_types: types.collect(),
            unruled: limits(None, ""),
            queue: limits(None, ""),
            reserves: Vec::new(),
            review_at: u64::MAX,
            memo: Vec::new(),
        }
    }
}

/// What is remembered of one key or type. It is open while it has a cool-off.
#[derive(Default)]
struct Circuit {
    /// Failures since the last success, or with a retry budget, beyond what successes have earned.
    strikes: f64,
    cool_off_ms: f64,
    probe_at: f64,
    probing: bool,
}

impl Circuit {
    fn read(stored: &[u8]) -> Self {
        let [strikes, cool_off_ms, probe_at, probing] = memo::read(stored);
        Self {
            strikes,
            cool_off_ms,
            probe_at,
            probing: probing != 0.0,
        }
    }

    fn open(cool_off_ms: f64, now: f64) -> Self {
        Self {
            cool_off_ms,
            probe_at: now + cool_off_ms,
            ..Self::default()
        }
    }

    fn after(self, usage: &Usage, now: f64) -> Self {
        let settings = SETTINGS.get();
        let failed: f64 = usage
            .failed
            .iter()
            .map(|failures| f64::from(failures.count))
            .sum();
        if self.cool_off_ms == 0.0 {
            let forgiven = match settings.retry_budget {
                Some(budget) => f64::from(usage.done) * budget,
                None if usage.done > 0 => f64::MAX,
                None => 0.0,
            };
            let strikes = (self.strikes + failed - forgiven).max(0.0);
            return match strikes < settings.failures {
                true => Self { strikes, ..self },
                false => Self::open(settings.cool_off_ms, now),
            };
        }
        // Until a probe has started, what ends had started before the hold, and says nothing new.
        if !self.probing && (usage.started == 0 || (usage.since as f64) < self.probe_at) {
            self
        } else if usage.done > 0 {
            Self::default()
        } else if failed > 0.0 {
            Self::open((self.cool_off_ms * 2.0).min(settings.max_cool_off_ms), now)
        } else {
            Self {
                probing: usage.running > 0,
                ..self
            }
        }
    }

    fn ruling(&self, now: u64) -> TypeRuling {
        let Self {
            strikes,
            cool_off_ms,
            probe_at,
            probing,
        } = *self;
        let (limits, review_at) = if cool_off_ms == 0.0 {
            (limits(None, ""), u64::MAX)
        } else if now < probe_at as u64 {
            let seconds = (cool_off_ms / 1000.0).ceil() as u64;
            (
                limits(
                    Some(0),
                    &format!("it kept failing, and cools off for {seconds}s"),
                ),
                probe_at as u64,
            )
        } else {
            (
                limits(
                    Some((!probing).into()),
                    "it kept failing, and gets one probe at a time",
                ),
                u64::MAX,
            )
        };
        let memo = memo::write([strikes, cool_off_ms, probe_at, probing.into()]);
        TypeRuling {
            limits,
            review_at,
            memo,
        }
    }
}

fn limits(max_starts: Option<u32>, reason: &str) -> Limits {
    Limits {
        max_running: None,
        max_starts,
        reason: reason.into(),
    }
}
