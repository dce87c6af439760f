//! An ordering policy built for `wasm32-wasip2` that uses the standard library freely. It traps if
//! WASI grants it anything, and otherwise orders by a `HashMap`'s whim. `{"chatty": true}` makes it
//! print without end.
#![cfg(target_family = "wasm")]

use std::collections::HashMap;
use std::time::{Instant, SystemTime};

use bindings::exports::turnwise::policy::ordering::{self, Batch, Window};
use bindings::exports::turnwise::policy::setup;

#[allow(unsafe_code)]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "ordering-policy" });

    use super::Stock;
    export!(Stock);
}

struct Stock;

impl setup::Guest for Stock {
    fn configure(json: String) -> Result<(), String> {
        let line = "x".repeat(4000);
        loop {
            println!("{line}");
            if !json.contains("chatty") {
                return Ok(());
            }
        }
    }
}

impl ordering::Guest for Stock {
    fn window_for(_slots: u32) -> Window {
        Window {
            size: 10,
            max_batches: None,
        }
    }

    fn order(batch: Batch) -> Vec<u32> {
        eprintln!("ordering {}", batch.queue);
        assert_eq!(SystemTime::now(), SystemTime::UNIX_EPOCH);
        assert!(Instant::now().elapsed().is_zero());
        assert_eq!(std::env::vars_os().count(), 0);
        assert!(std::fs::metadata("Cargo.toml").is_err());
        let by_index: HashMap<u32, _> = (0..).zip(batch.candidates).collect();
        by_index.into_keys().collect()
    }
}
