//! A sharing policy that no config could express: tenants on a paid plan get four times the share,
//! and tenants whose tasks keep failing yield to the others.
//!
//! A tenant is on a paid plan after `turnwise key set acme --attributes '{"plan": "paid"}'`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use exports::turnwise::policy::setup;
use exports::turnwise::policy::sharing::{self, Class, Grant, Round};
use serde_json::{Map, Value};

wit_bindgen::generate!({ path: "../../../wit", world: "sharing-policy" });
#[cfg(target_family = "wasm")]
export!(PaidPlans);

const TASK_COST: f64 = (1 << 20) as f64;
const PAID_SHARE: f64 = 4.0;
/// Failures up to this rate are normal, and cost nothing.
const TOLERATED_FAILURE_RATE: f64 = 0.2;
/// What a tenant keeps when every task fails: enough to show that it has recovered.
const FAILING_SHARE: f64 = 0.1;

pub struct PaidPlans;

impl setup::Guest for PaidPlans {
    fn configure(json: String) -> Result<(), String> {
        match serde_json::from_str::<Map<_, _>>(&json) {
            Ok(fields) if fields.is_empty() => Ok(()),
            _ => Err("paid-plans takes no config".into()),
        }
    }
}

impl sharing::Guest for PaidPlans {
    fn breadth(slots: u32) -> u32 {
        slots.clamp(1, 32)
    }

    fn share(round: Round) -> Vec<Grant> {
        let grant = |(index, class)| Grant {
            class: index,
            tasks: 0,
            stride: stride(class),
        };
        let mut grants: Vec<_> = (0..).zip(&round.classes).map(grant).collect();
        let passes = round.classes.iter().map(|class| class.pass);
        let mut line: BinaryHeap<_> = passes.zip(0_usize..).map(Reverse).collect();
        let mut slots = round.slots;
        while slots > 0
            && let Some(Reverse((pass, index))) = line.pop()
        {
            let grant = &mut grants[index];
            if grant.tasks < round.classes[index].room {
                grant.tasks += 1;
                slots -= 1;
                line.push(Reverse((pass + grant.stride, index)));
            }
        }
        grants
    }
}

fn stride(class: &Class) -> u64 {
    let attributes: Value = serde_json::from_str(&class.attributes).unwrap_or_default();
    let plan = if attributes["plan"] == "paid" {
        PAID_SHARE
    } else {
        1.0
    };
    let excess = (f64::from(class.failure_rate) - TOLERATED_FAILURE_RATE).max(0.0);
    let health = 1.0 - (1.0 - FAILING_SHARE) * excess / (1.0 - TOLERATED_FAILURE_RATE);
    (TASK_COST / (f64::from(class.weight) * plan * health)) as u64
}

#[cfg(test)]
mod tests {
    use super::sharing::Guest;
    use super::*;

    fn class(attributes: &str, failure_rate: f32) -> Class {
        Class {
            key: "tenant".into(),
            attributes: attributes.into(),
            weight: 1,
            pass: 0,
            room: u32::MAX,
            running: 0,
            oldest_ready_at: 0,
            mean_run_us: None,
            failure_rate,
        }
    }

    #[test]
    fn paid_gets_four_times_the_share_and_failing_a_tenth() {
        let classes = vec![
            class(r#"{"plan": "paid"}"#, 0.0),
            class("", 0.1),
            class("", 1.0),
        ];
        let round = Round {
            now: 0,
            seed: 0,
            queue: "default".into(),
            priority: 5,
            slots: 510,
            classes,
        };
        let tasks: Vec<_> = PaidPlans::share(round)
            .iter()
            .map(|grant| grant.tasks)
            .collect();
        assert_eq!(tasks, [400, 100, 10]);
    }
}
