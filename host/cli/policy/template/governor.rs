//! Lets a tenant whose tasks keep failing run only one at a time, until one succeeds.

use std::sync::OnceLock;

use exports::turnwise::governor::governing::{
    self, Decision, Key, Limits, Ruling, Tick, TypeRuling,
};
use exports::turnwise::policy::setup;
use serde::Deserialize;

wit_bindgen::generate!({ world: "governor", generate_all });
#[cfg(target_family = "wasm")]
export!(Governor);

/// What `--config` sets.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    failures: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { failures: 3 }
    }
}

static CONFIG: OnceLock<Config> = OnceLock::new();

fn config() -> &'static Config {
    CONFIG.get_or_init(Config::default)
}

pub struct Governor;

impl setup::Guest for Governor {
    fn configure(json: String) -> Result<(), String> {
        let config = serde_json::from_str(&json).map_err(|error| error.to_string())?;
        CONFIG.set(config).map_err(|_| "configured twice".into())
    }
}

/// What applies to one key. A governor keeps nothing itself: the host hands its memo back.
fn rule(key: &Key) -> Ruling {
    let earlier = key.memo.as_slice().try_into().map_or(0, u32::from_le_bytes);
    let counts = key.usage.failed.iter().map(|failures| failures.count);
    let failures = match key.usage.done {
        0 => counts.fold(earlier, u32::saturating_add),
        _ => 0,
    };
    Ruling {
        price: 1.0,
        limits: Limits {
            max_running: (failures >= config().failures).then_some(1),
            max_starts: None,
            reason: format!("its last {failures} tasks failed"),
        },
        // The host shows the key whenever it does something, and within an hour in any case.
        review_at: u64::MAX,
        memo: failures.to_le_bytes().into(),
    }
}

fn no_limits() -> Limits {
    Limits {
        max_running: None,
        max_starts: None,
        reason: String::new(),
    }
}

impl governing::Guest for Governor {
    fn govern(tick: Tick) -> Decision {
        let leave_alone = |_| TypeRuling {
            limits: no_limits(),
            review_at: u64::MAX,
            memo: Vec::new(),
        };
        Decision {
            keys: tick.keys.iter().map(rule).collect(),
            task_types: tick.task_types.iter().map(leave_alone).collect(),
            unruled: no_limits(),
            queue: no_limits(),
            reserves: Vec::new(),
            review_at: u64::MAX,
            memo: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::governing::{Failures, Usage};
    use super::*;

    fn key(done: u32, failed: u32, memo: Vec<u8>) -> Key {
        Key {
            name: "acme".into(),
            attributes: String::new(),
            usage: Usage {
                since: 0,
                started: done + failed,
                done,
                failed: vec![Failures {
                    kind: String::new(),
                    count: failed,
                }],
                run_us: 0,
                cost: 0,
                running: 0,
            },
            oldest_ready_at: None,
            memo,
        }
    }

    #[test]
    fn failures_add_up_over_ticks_until_a_success() {
        let first = rule(&key(0, 2, Vec::new()));
        assert_eq!(first.limits.max_running, None);
        let second = rule(&key(0, 1, first.memo));
        assert_eq!(second.limits.max_running, Some(1));
        assert_eq!(rule(&key(1, 0, second.memo)).limits.max_running, None);
    }
}
