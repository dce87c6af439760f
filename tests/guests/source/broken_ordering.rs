//! An ordering policy that keeps the batch's order, unless `{"fault": ...}` breaks it.
#![cfg(target_family = "wasm")]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bindings::exports::turnwise::policy::ordering::{self, Batch, Window};
use bindings::exports::turnwise::policy::setup;
use policy_config::Config;

#[allow(unsafe_code)]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "ordering-policy" });

    use super::Broken;
    export!(Broken);
}

static CALLS: AtomicUsize = AtomicUsize::new(0);

struct Broken;

impl setup::Guest for Broken {
    fn configure(json: String) -> Result<(), String> {
        let own = [
            "short",
            "duplicate",
            "flood",
            "empty-window",
            "no-batches",
            "huge-window",
            "stateful",
            "trap-from-7",
        ];
        test_guests::choose(&Config::parse(&json, &["fault"])?, &own)
    }
}

impl ordering::Guest for Broken {
    fn window_for(_slots: u32) -> Window {
        let (size, max_batches) = match test_guests::chosen().as_str() {
            "empty-window" => (0, None),
            "no-batches" => (10, Some(0)),
            "huge-window" => (u32::MAX, None),
            _ => (10, None),
        };
        Window { size, max_batches }
    }

    fn order(batch: Batch) -> Vec<u32> {
        let count = batch.candidates.len() as u32;
        let mut order: Vec<u32> = (0..count).collect();
        match test_guests::commit().as_str() {
            "wrong" => order.fill(count),
            "short" => drop(order.pop()),
            "duplicate" => order.fill(0),
            "flood" => order = vec![0; 1 << 20],
            "stateful" if CALLS.fetch_add(1, Relaxed) % 2 == 1 => order.reverse(),
            "trap-from-7" if count >= 7 => std::process::abort(),
            _ => {}
        }
        order
    }
}
