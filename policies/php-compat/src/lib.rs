//! The order that Durable Workflow's PHP server publishes: by priority, then by weighted turns
//! among the classes in one batch.
//!
//! Its weakness: it is compatible, not fair. It sees only the oldest tasks and remembers nothing
//! between batches, so a tenant behind 20,000 tasks waits for them all, and weights 3:1 give 50:50
//! when tasks are claimed one at a time.

use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use bindings::exports::turnwise::policy::ordering::{self, Batch, Candidate, Window};
use bindings::exports::turnwise::policy::setup;
use policy_config::Config;

/// The types and traits of `wit/policy.wit`.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "ordering-policy" });

    #[cfg(target_family = "wasm")]
    use super::PhpCompat;
    #[cfg(target_family = "wasm")]
    export!(PhpCompat);
}

thread_local! {
    static MAX_BATCHES: Cell<Option<u32>> = const { Cell::new(None) };
}

/// The policy.
pub struct PhpCompat;

impl setup::Guest for PhpCompat {
    fn configure(json: String) -> Result<(), String> {
        let config = Config::parse(&json, &["max_batches"])?;
        MAX_BATCHES.set(config.count("max_batches", 1..=u32::MAX.into())?);
        Ok(())
    }
}

impl ordering::Guest for PhpCompat {
    fn window_for(slots: u32) -> Window {
        Window {
            size: slots.saturating_mul(10).clamp(10, 100),
            max_batches: MAX_BATCHES.get(),
        }
    }

    fn order(batch: Batch) -> Vec<u32> {
        let mut order = Vec::with_capacity(batch.candidates.len());
        let mut left: Vec<u32> = (0..batch.candidates.len() as u32).collect();
        let priority = |index: &u32| batch.candidates[*index as usize].priority;
        while let Some(urgent) = left.iter().map(priority).min() {
            let tier: Vec<u32> = left
                .extract_if(.., |index| priority(index) == urgent)
                .collect();
            take_turns(&batch, &tier, &mut order);
        }
        order
    }
}

/// Appends one priority tier to `order`. A class keeps its own order.
fn take_turns(batch: &Batch, tier: &[u32], order: &mut Vec<u32>) {
    let candidate = |place: usize| -> &Candidate { &batch.candidates[tier[place] as usize] };

    // Chain each class's places in the tier, from its first to its last.
    let mut first = vec![None; batch.classes.len()];
    let mut after = vec![None; tier.len()];
    for place in (0..tier.len()).rev() {
        after[place] = first[candidate(place).class as usize].replace(place);
    }

    let turn = |first| Turn {
        picks: 0,
        weight: candidate(first).weight.into(),
        first,
        next: first,
    };
    let mut turns: BinaryHeap<Turn> = first.into_iter().flatten().map(turn).collect();
    while let Some(mut turn) = turns.peek_mut() {
        order.push(tier[turn.next]);
        if let Some(next) = after[turn.next] {
            *turn = Turn {
                picks: turn.picks + 1,
                weight: candidate(next).weight.into(),
                next,
                ..*turn
            };
        } else {
            PeekMut::pop(turn);
        }
    }
}

/// A class's place in line. The greatest has the fewest picks per unit of weight, or was seen first.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Turn {
    picks: u64,
    /// That of the class's next candidate, as in PHP; not that of its first.
    weight: u64,
    first: usize,
    next: usize,
}

impl Ord for Turn {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.picks * self.weight, other.first).cmp(&(self.picks * other.weight, self.first))
    }
}

impl PartialOrd for Turn {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
