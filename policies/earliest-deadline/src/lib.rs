//! Within a priority, the nearest deadline goes first, and tasks without one go last.
//!
//! Its weakness: it sees only the oldest `window` tasks, so an urgent deadline behind a deeper
//! backlog waits its turn. It ignores tenants, and a steady flow of deadlines starves other tasks.

use std::cell::Cell;
use std::collections::BinaryHeap;

use bindings::exports::turnwise::policy::ordering::{self, Batch, Window};
use bindings::exports::turnwise::policy::setup;
use policy_config::Config;

/// The types and traits of `wit/policy.wit`.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "ordering-policy",
        // Lets the benchmark link this natively beside another policy of the same world.
        type_section_suffix: "earliest-deadline",
    });

    #[cfg(target_family = "wasm")]
    use super::EarliestDeadline;
    #[cfg(target_family = "wasm")]
    export!(EarliestDeadline);
}

const DEFAULT_WINDOW: u32 = 100;

thread_local! {
    static WINDOW: Cell<u32> = const { Cell::new(DEFAULT_WINDOW) };
}

/// The policy.
pub struct EarliestDeadline;

impl setup::Guest for EarliestDeadline {
    fn configure(json: String) -> Result<(), String> {
        let config = Config::parse(&json, &["window"])?;
        WINDOW.set(config.count("window", 1..=1000)?.unwrap_or(DEFAULT_WINDOW));
        Ok(())
    }
}

impl ordering::Guest for EarliestDeadline {
    fn window_for(_slots: u32) -> Window {
        Window {
            size: WINDOW.get(),
            max_batches: None,
        }
    }

    fn order(batch: Batch) -> Vec<u32> {
        // A heap sort is a fraction of the code that `sort` brings into a component.
        let ranked: BinaryHeap<_> = (0..)
            .zip(&batch.candidates)
            .map(|(index, task)| (task.priority, task.deadline.unwrap_or(u64::MAX), index))
            .collect();
        ranked
            .into_sorted_vec()
            .into_iter()
            .map(|(_, _, index)| index)
            .collect()
    }
}
