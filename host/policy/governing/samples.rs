//! Generated inputs on which to try a governor. Their memos are empty, since only the governor itself
//! can write one that it would be handed.

use super::{Failures, Key, TaskType, Tick, Tier, Usage};
use crate::model::DEFAULT_QUEUE;
use crate::policy::generator::{Generator, HOUR, NOW, TASK_TYPES};

pub fn tick(generator: &mut Generator, items: usize) -> Tick {
    let key = |index| {
        let (name, attributes) = generator.key(index);
        Key {
            name,
            attributes,
            usage: usage(generator),
            oldest_ready_at: generator.rng.bool().then(|| NOW - generator.age()),
            memo: Vec::new(),
        }
    };
    let keys = (0..items).map(key).collect();
    let task_type = |name: &&str| TaskType {
        name: (*name).into(),
        usage: usage(generator),
        memo: Vec::new(),
    };
    let task_types = TASK_TYPES.iter().take(items).map(task_type).collect();
    let tier = Tier {
        priority: generator.pick(5, [0, 9]),
        oldest_ready_at: NOW - generator.age(),
    };
    Tick {
        now: NOW,
        seed: generator.rng.u64(..),
        queue: DEFAULT_QUEUE.into(),
        usage: usage(generator),
        tiers: Vec::from_iter((items > 0).then_some(tier)),
        keys,
        task_types,
        memo: Vec::new(),
    }
}

fn usage(generator: &mut Generator) -> Usage {
    let mut count = || generator.number(0..20, [0, 1_000_000]) as u32;
    let (started, done, running) = (count(), count(), count());
    let failures = |kind: &str| Failures {
        kind: kind.into(),
        count: count(),
    };
    let mut failed = Vec::from(["", "rate-limited", "lease-expired"].map(failures));
    failed.retain(|failures| failures.count > 0 && generator.rng.u8(..4) == 0);
    Usage {
        since: NOW - generator.pick(1000, [0, HOUR]),
        started,
        done,
        failed,
        run_us: generator.number(0..2_000_000, [0, 1 << 50]),
        cost: generator.number(0..5000, [0, 1 << 53]),
        running,
    }
}
