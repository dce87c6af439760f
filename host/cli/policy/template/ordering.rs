//! Within a priority, first attempts go before retries.

use std::sync::OnceLock;

use exports::turnwise::policy::ordering::{self, Batch, Window};
use exports::turnwise::policy::setup;
use serde::Deserialize;

wit_bindgen::generate!({ world: "ordering-policy" });
#[cfg(target_family = "wasm")]
export!(Policy);

/// What `--config` sets.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    window: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { window: 100 }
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

impl ordering::Guest for Policy {
    fn window_for(_slots: u32) -> Window {
        Window {
            size: config().window,
            max_batches: None,
        }
    }

    fn order(batch: Batch) -> Vec<u32> {
        let mut order: Vec<u32> = (0..batch.candidates.len() as u32).collect();
        // The sort is stable, so ties keep the batch's order: oldest first.
        order.sort_by_key(|&index| {
            let task = &batch.candidates[index as usize];
            (task.priority, task.attempts > 0)
        });
        order
    }
}

#[cfg(test)]
mod tests {
    use super::ordering::{Candidate, Class, Guest};
    use super::*;

    fn task(priority: u8, attempts: u32) -> Candidate {
        Candidate {
            class: 0,
            task_type: 0,
            priority,
            weight: 1,
            attempts,
            ready_at: 0,
            deadline: None,
        }
    }

    #[test]
    fn a_retry_yields_within_its_priority() {
        let batch = Batch {
            now: 0,
            seed: 0,
            queue: "default".into(),
            classes: vec![Class {
                key: "acme".into(),
                attributes: String::new(),
            }],
            task_types: vec!["email".into()],
            candidates: vec![task(1, 3), task(5, 1), task(5, 0)],
        };
        assert_eq!(Policy::order(batch), [0, 2, 1]);
    }
}
