//! Generated inputs on which to try a sharing policy.

use super::{Round, RoundClass};
use crate::model::DEFAULT_QUEUE;
use crate::policy::generator::{Generator, HOUR, NOW};

pub fn round(generator: &mut Generator, items: usize) -> Round {
    let mut classes: Vec<_> = (0..items).map(|index| class(generator, index)).collect();
    classes.sort_by_key(|class| class.pass);
    Round {
        now: NOW,
        seed: generator.rng.u64(..),
        queue: DEFAULT_QUEUE.into(),
        priority: generator.pick(5, [0, 9]),
        slots: generator.pick(items.max(1) as u32, [1, 1000]),
        classes,
    }
}

fn class(generator: &mut Generator, index: usize) -> RoundClass {
    let (key, attributes) = generator.key(index);
    let failure_rate = generator.rng.f32() / 2.0;
    RoundClass {
        key,
        attributes,
        weight: generator.weight(),
        pass: generator.number(0..1 << 20, [0, 1 << 54]),
        room: generator.pick(u32::MAX, [1, 2]),
        running: generator.number(0..10, [0, 100_000]) as u32,
        oldest_ready_at: NOW - generator.age(),
        mean_run_us: (generator.rng.u8(..4) > 0)
            .then(|| generator.number(50_000..200_000, [0, 24 * HOUR * 1000])),
        failure_rate: generator.pick(failure_rate, [0.0, 1.0]),
    }
}
