//! Shares tasks among tenants in proportion to their weights.

use std::sync::OnceLock;

use exports::turnwise::policy::setup;
use exports::turnwise::policy::sharing::{self, Class, Grant, Round};
use serde::Deserialize;

wit_bindgen::generate!({ world: "sharing-policy" });
#[cfg(target_family = "wasm")]
export!(Policy);

/// What `--config` sets.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    breadth: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { breadth: 32 }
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

/// What one task costs a class. Halve it, and the class gets twice the share.
fn stride(class: &Class) -> u64 {
    (1 << 20) / u64::from(class.weight)
}

impl sharing::Guest for Policy {
    fn breadth(slots: u32) -> u32 {
        slots.min(config().breadth)
    }

    fn share(round: Round) -> Vec<Grant> {
        let grant = |(index, class)| Grant {
            class: index,
            tasks: 0,
            stride: stride(class),
        };
        let mut grants: Vec<Grant> = (0..).zip(&round.classes).map(grant).collect();
        // Each slot goes to whichever class with room has been served least.
        for _ in 0..round.slots {
            let least_served = grants
                .iter_mut()
                .zip(&round.classes)
                .filter(|(grant, class)| grant.tasks < class.room)
                .min_by_key(|(grant, class)| class.pass + grant.stride * u64::from(grant.tasks));
            match least_served {
                Some((grant, _)) => grant.tasks += 1,
                None => break,
            }
        }
        grants
    }
}

#[cfg(test)]
mod tests {
    use super::sharing::Guest;
    use super::*;

    fn class(key: &str, weight: u16) -> Class {
        Class {
            key: key.into(),
            attributes: String::new(),
            weight,
            pass: 0,
            room: u32::MAX,
            running: 0,
            oldest_ready_at: 0,
            mean_run_us: None,
            failure_rate: 0.0,
        }
    }

    #[test]
    fn slots_follow_weights() {
        let round = Round {
            now: 0,
            seed: 0,
            queue: "default".into(),
            priority: 5,
            slots: 10,
            classes: vec![class("small", 1), class("large", 4)],
        };
        let tasks: Vec<_> = Policy::share(round)
            .iter()
            .map(|grant| grant.tasks)
            .collect();
        assert_eq!(tasks, [2, 8]);
    }
}
