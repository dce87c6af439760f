//! Stride scheduling: each slot goes to the class with the lowest pass, and moves that pass on by
//! the task's cost over the class's weight. By time, a class that already holds its part of the
//! workers goes last, since what its running tasks will cost is not known yet.
//!
//! Its weakness: it divides a claim among the `breadth` least-served classes only, so with more
//! classes than that, one can run about `slots / breadth` tasks ahead of its share. By time, it
//! charges a class's recent mean, so one task far longer than its kin is paid for late.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use bindings::exports::turnwise::policy::setup;
use bindings::exports::turnwise::policy::sharing::{self, Class, Grant, Round};
use policy_config::Config;

/// The types and traits of `wit/policy.wit`.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "sharing-policy" });

    #[cfg(target_family = "wasm")]
    use super::FairShare;
    #[cfg(target_family = "wasm")]
    export!(FairShare);
}

/// The cost of one task, or of one second of work.
const UNIT: u64 = 1 << 20;
const MAX_STRIDE: u64 = 1 << 44;
const MAX_DEFAULT_BREADTH: u32 = 32;
/// The run time assumed while no class in the round has an outcome.
const GUESSED_RUN_US: u64 = 100_000;

/// What the classes share.
#[derive(Clone, Copy)]
enum By {
    Tasks,
    Time,
}

thread_local! {
    static BY: Cell<By> = const { Cell::new(By::Tasks) };
    static BREADTH: Cell<Option<u32>> = const { Cell::new(None) };
}

/// The policy.
pub struct FairShare;

impl setup::Guest for FairShare {
    fn configure(json: String) -> Result<(), String> {
        let config = Config::parse(&json, &["by", "breadth"])?;
        let by = config.text("by", r#""tasks" or "time""#, |text| match text {
            "tasks" => Some(By::Tasks),
            "time" => Some(By::Time),
            _ => None,
        })?;
        BY.set(by.unwrap_or(By::Tasks));
        BREADTH.set(config.count("breadth", 1..=1000)?);
        Ok(())
    }
}

impl sharing::Guest for FairShare {
    fn breadth(slots: u32) -> u32 {
        BREADTH.get().unwrap_or(match BY.get() {
            By::Tasks => slots.clamp(1, MAX_DEFAULT_BREADTH),
            // Even one slot needs someone else to go to.
            By::Time => MAX_DEFAULT_BREADTH,
        })
    }

    fn share(round: Round) -> Vec<Grant> {
        let usual_run_us = usual_run_us(&round.classes);
        let is_ahead = holds_its_part(&round);
        let mut grants = Vec::with_capacity(round.classes.len());
        let mut line = BinaryHeap::with_capacity(round.classes.len());
        for (index, class) in round.classes.iter().enumerate() {
            let stride = stride(class, usual_run_us, round.seed);
            grants.push(Grant {
                class: index as u32,
                tasks: 0,
                stride,
            });
            if class.room > 0 {
                line.push(Reverse((is_ahead(class, 0), class.pass, index)));
            }
        }

        for _ in 0..round.slots {
            let Some(mut least_served) = line.peek_mut() else {
                break;
            };
            let Reverse((_, pass, index)) = *least_served;
            let (class, grant) = (&round.classes[index], &mut grants[index]);
            grant.tasks += 1;
            if grant.tasks < class.room {
                let pass = pass.saturating_add(grant.stride);
                *least_served = Reverse((is_ahead(class, grant.tasks), pass, index));
            } else {
                PeekMut::pop(least_served);
            }
        }
        grants.retain(|grant| grant.tasks > 0);
        grants
    }
}

/// By time: whether a class, with so many more tasks, runs at least its weight's part of all that will run.
fn holds_its_part(round: &Round) -> impl Fn(&Class, u32) -> bool {
    let sum = |field: fn(&Class) -> u64| round.classes.iter().map(field).sum::<u64>();
    let workers = sum(|class| class.running.into()) + u64::from(round.slots);
    let weights = sum(|class| class.weight.into());
    let by_time = matches!(BY.get(), By::Time);
    move |class, more| {
        by_time
            && (u64::from(class.running) + u64::from(more)) * weights
                >= workers * u64::from(class.weight)
    }
}

fn stride(class: &Class, usual_run_us: u64, seed: u64) -> u64 {
    let cost = match BY.get() {
        By::Tasks => UNIT,
        By::Time => {
            class
                .mean_run_us
                .unwrap_or(usual_run_us)
                .saturating_mul(UNIT)
                / 1_000_000
        }
    };
    let weight = u64::from(class.weight.max(1));
    // The seed rounds up as often as the remainder asks, so no weight gains from rounding.
    ((cost + seed % weight) / weight).clamp(1, MAX_STRIDE)
}

/// The mean run time of the classes that have one.
fn usual_run_us(classes: &[Class]) -> u64 {
    let known = || classes.iter().filter_map(|class| class.mean_run_us);
    let total = known().fold(0, u64::saturating_add);
    total
        .checked_div(known().count() as u64)
        .unwrap_or(GUESSED_RUN_US)
}
