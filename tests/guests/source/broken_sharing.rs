//! A sharing policy that grants one task to the first class, unless `{"fault": ...}` breaks it.
#![cfg(target_family = "wasm")]

use bindings::exports::turnwise::policy::setup;
use bindings::exports::turnwise::policy::sharing::{self, Grant, Round};
use policy_config::Config;

#[allow(unsafe_code)]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "sharing-policy" });

    use super::Broken;
    export!(Broken);
}

struct Broken;

impl setup::Guest for Broken {
    fn configure(json: String) -> Result<(), String> {
        let own = [
            "nothing",
            "duplicate",
            "too-many",
            "past-room",
            "no-breadth",
            "zero-stride",
            "huge-stride",
            "starve",
            "shun-failures",
        ];
        test_guests::choose(&Config::parse(&json, &["fault"])?, &own)
    }
}

impl sharing::Guest for Broken {
    fn breadth(_slots: u32) -> u32 {
        if test_guests::chosen() == "no-breadth" {
            0
        } else {
            10
        }
    }

    fn share(round: Round) -> Vec<Grant> {
        let fault = test_guests::commit();
        let Some(first) = round.classes.first() else {
            return Vec::new();
        };
        let mut grant = Grant {
            class: 0,
            tasks: 1,
            stride: 1 << 20,
        };
        match fault.as_str() {
            "wrong" => grant.class = round.classes.len() as u32,
            "nothing" => grant.tasks = 0,
            "duplicate" => return vec![grant, grant],
            "too-many" => grant.tasks = round.slots + 1,
            "past-room" => grant.tasks = first.room.saturating_add(1),
            "zero-stride" => grant.stride = 0,
            "huge-stride" => grant.stride = u64::MAX,
            "starve" => {
                let favourite = (0..)
                    .zip(&round.classes)
                    .min_by_key(|(_, class)| &class.key);
                grant.class = favourite.map_or(0, |(index, _)| index);
            }
            "shun-failures" => {
                let healthy = round
                    .classes
                    .iter()
                    .position(|class| class.failure_rate <= 0.5);
                grant.class = healthy.unwrap_or(0) as u32;
            }
            _ => {}
        }
        vec![grant]
    }
}
