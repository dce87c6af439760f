//! An ordering policy that reverses each batch of ten.
#![cfg(target_family = "wasm")]

use bindings::exports::turnwise::policy::ordering::{self, Batch, Window};
use bindings::exports::turnwise::policy::setup;

#[allow(unsafe_code)]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "ordering-policy" });

    use super::Reverse;
    export!(Reverse);
}

struct Reverse;

impl setup::Guest for Reverse {
    fn configure(_json: String) -> Result<(), String> {
        Ok(())
    }
}

impl ordering::Guest for Reverse {
    fn window_for(_slots: u32) -> Window {
        Window {
            size: 10,
            max_batches: None,
        }
    }

    fn order(batch: Batch) -> Vec<u32> {
        (0..batch.candidates.len() as u32).rev().collect()
    }
}
