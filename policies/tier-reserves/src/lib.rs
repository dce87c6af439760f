//! Keeps a part of a queue's starts for less urgent priorities, which would otherwise get none while
//! a more urgent one has work. With no reserves it rules nothing.
//!
//! Its weakness: it reserves starts, not time, so a tier of long tasks gets more of the workers.

use std::cell::RefCell;

use bindings::exports::turnwise::governor::governing::{
    self, Decision, Limits, Reserve, Ruling, Tick, TypeRuling,
};
use bindings::exports::turnwise::policy::setup;
use policy_config::Config;

/// The types and traits of `wit/governor/governor.wit`.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: ["../../wit", "../../wit/governor"],
        world: "turnwise:governor/governor",
        generate_all,
        // Lets the benchmark link this natively beside other governors.
        type_section_suffix: "tier-reserves",
    });

    #[cfg(target_family = "wasm")]
    use super::TierReserves;
    #[cfg(target_family = "wasm")]
    export!(TierReserves);
}

thread_local! {
    static RESERVES: RefCell<Vec<Reserve>> = const { RefCell::new(Vec::new()) };
}

/// The governor.
pub struct TierReserves;

impl setup::Guest for TierReserves {
    fn configure(json: String) -> Result<(), String> {
        let mut reserves = Vec::new();
        if let Some(tiers) = Config::parse(&json, &["reserves"])?.object("reserves")? {
            for name in tiers.names() {
                let &[digit @ b'0'..=b'9'] = name.as_bytes() else {
                    return Err(format!(
                        "`{name}` in `reserves` must be a priority from 0 to 9"
                    ));
                };
                let per_thousand = tiers.count(name, 0..=1000)?.unwrap_or(0);
                reserves.push(Reserve {
                    priority: digit - b'0',
                    per_thousand,
                });
            }
        }
        if reserves
            .iter()
            .map(|reserve| reserve.per_thousand)
            .sum::<u16>()
            > 1000
        {
            return Err("`reserves` must add up to at most 1000".into());
        }
        RESERVES.set(reserves);
        Ok(())
    }
}

impl governing::Guest for TierReserves {
    fn govern(tick: Tick) -> Decision {
        let none = || Limits {
            max_running: None,
            max_starts: None,
            reason: String::new(),
        };
        let (review_at, memo) = (u64::MAX, Vec::new);
        let key = |_| Ruling {
            price: 1.0,
            limits: none(),
            review_at,
            memo: memo(),
        };
        let task_type = |_| TypeRuling {
            limits: none(),
            review_at,
            memo: memo(),
        };
        Decision {
            keys: tick.keys.iter().map(key).collect(),
            task_types: tick.task_types.iter().map(task_type).collect(),
            unruled: none(),
            queue: none(),
            reserves: RESERVES.with_borrow(Vec::clone),
            review_at,
            memo: memo(),
        }
    }
}
