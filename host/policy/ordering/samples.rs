//! Generated inputs on which to try an ordering policy.

use std::ops::Range;

use super::{Batch, BatchBuilder, BatchClass, Candidate};
use crate::model::DEFAULT_QUEUE;
use crate::policy::generator::{Generator, NOW, TASK_TYPES};

pub fn batch(generator: &mut Generator, items: usize) -> Batch {
    let classes = generator.pick(10, [1, items.max(1)]);
    let mut candidates: Vec<_> = (0..items)
        .map(|_| candidate(generator, classes as u32))
        .collect();
    candidates.sort_by_key(|candidate| (candidate.priority, candidate.ready_at));
    let class = |(key, attributes)| BatchClass { key, attributes };
    without_unused_classes(&Batch {
        now: NOW,
        seed: generator.rng.u64(..),
        queue: DEFAULT_QUEUE.into(),
        classes: (0..classes)
            .map(|index| class(generator.key(index)))
            .collect(),
        task_types: TASK_TYPES.map(String::from).into(),
        candidates,
    })
}

pub fn candidate(generator: &mut Generator, classes: u32) -> Candidate {
    Candidate {
        class: generator.rng.u32(..classes),
        task_type: generator.rng.u32(..TASK_TYPES.len() as u32),
        priority: generator.pick(5, [0, 9]),
        weight: generator.weight(),
        attempts: generator.number(0..3, [0, 1200]) as u32,
        ready_at: NOW - generator.age(),
        deadline: generator.rng.bool().then(|| NOW + 1 + generator.age()),
    }
}

pub fn without(batch: &Batch, candidates: Range<usize>) -> Batch {
    let mut rest = batch.clone();
    rest.candidates.drain(candidates);
    without_unused_classes(&rest)
}

/// The host never shows a class that has no candidate.
fn without_unused_classes(batch: &Batch) -> Batch {
    let mut builder = BatchBuilder::new(&batch.queue, batch.now, batch.seed);
    for name in &batch.task_types {
        builder.task_type(name);
    }
    for &candidate in &batch.candidates {
        let BatchClass { key, attributes } = &batch.classes[candidate.class as usize];
        let class = builder.class(key, || attributes.clone());
        builder.push(Candidate { class, ..candidate });
    }
    builder.build()
}
