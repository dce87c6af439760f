//! Generated inputs on which to try a retry policy.

use super::{Cause, Failure};
use crate::model::DEFAULT_QUEUE;
use crate::policy::generator::{Generator, NOW, TASK_TYPES, YEAR};

const ERROR_KINDS: [&str; 3] = ["", "rate-limited", "invalid"];

pub fn failures(generator: &mut Generator, items: usize) -> Vec<Failure> {
    (0..items).map(|index| failure(generator, index)).collect()
}

fn failure(generator: &mut Generator, index: usize) -> Failure {
    let (key, attributes) = generator.key(index);
    let last_failed_at = NOW - generator.pick(0, [1, YEAR]);
    let first_failed_at = last_failed_at - generator.age();
    Failure {
        queue: DEFAULT_QUEUE.into(),
        task_type: TASK_TYPES[generator.rng.usize(..TASK_TYPES.len())].into(),
        key,
        attributes,
        priority: generator.pick(5, [0, 9]),
        attempts: generator.number(1..10, [64, 1200]) as u32,
        cause: generator.pick(Cause::Failed, [Cause::TimedOut, Cause::LeaseExpired]),
        error_kind: ERROR_KINDS[generator.rng.usize(..ERROR_KINDS.len())].into(),
        retry_after_ms: generator.pick(None, [Some(0), Some(YEAR)]),
        enqueued_at: first_failed_at - generator.age(),
        first_failed_at,
        last_failed_at,
        deadline: generator.pick(None, [Some(NOW - 1), Some(NOW + YEAR)]),
        seed: generator.rng.u64(..),
    }
}
