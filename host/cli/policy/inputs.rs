//! Seeded inputs such as the host would give a policy. The checker and the benchmarks share them.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use serde::Serialize;
use turnwise::policy::{
    Batch, BatchClass, Candidate, Cause, Failure, Fault, Grant, Interface, Policy, Round,
    RoundClass, Verdict,
};
use turnwise::{DEFAULT_CLASS, DEFAULT_QUEUE};

const NOW: u64 = 1_800_000_000_000;
const HOUR: u64 = 3_600_000;
const YEAR: u64 = 365 * 24 * HOUR;
const TASK_TYPES: [&str; 4] = ["email", "export", "webhook", "größe \"ändern\" 写真"];
const ERROR_KINDS: [&str; 3] = ["", "rate-limited", "invalid"];

/// The operator's JSON by key, where `*` stands for every other key.
#[derive(Default)]
pub struct Attributes(pub BTreeMap<String, String>);

impl Attributes {
    pub fn of(&self, key: &str) -> String {
        self.0
            .get(key)
            .or(self.0.get("*"))
            .cloned()
            .unwrap_or_default()
    }

    /// The keys that have attributes come first, so that even a small input has them.
    fn class(&self, index: usize) -> BatchClass {
        let named = self
            .0
            .keys()
            .map(String::as_str)
            .filter(|key| !["*", DEFAULT_CLASS].contains(key));
        let key = named
            .chain([DEFAULT_CLASS])
            .nth(index)
            .map_or_else(|| format!("tenant-{index}"), String::from);
        BatchClass {
            attributes: self.of(&key),
            key,
        }
    }
}

/// The arguments of a policy's deciding function.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Input {
    Batch(Batch),
    Round(Round),
    Failures { now: u64, failures: Vec<Failure> },
}

#[derive(PartialEq)]
pub enum Answer {
    Order(Vec<u32>),
    Grants(Vec<Grant>),
    Verdicts(Vec<Verdict>),
}

impl Input {
    pub async fn ask(&self, policy: &Policy) -> Result<Answer, Fault> {
        match self {
            Self::Batch(batch) => policy.order(batch).await.map(Answer::Order),
            Self::Round(round) => policy.share(round).await.map(Answer::Grants),
            Self::Failures { now, failures } => {
                policy.decide(*now, failures).await.map(Answer::Verdicts)
            }
        }
    }

    /// How many candidates, classes or failures it has.
    pub fn items(&self) -> usize {
        match self {
            Self::Batch(batch) => batch.candidates.len(),
            Self::Round(round) => round.classes.len(),
            Self::Failures { failures, .. } => failures.len(),
        }
    }

    pub fn without(&self, items: Range<usize>) -> Self {
        let mut rest = self.clone();
        match &mut rest {
            Self::Batch(batch) => {
                batch.candidates.drain(items);
                drop_unused_classes(batch);
            }
            Self::Round(round) => drop(round.classes.drain(items)),
            Self::Failures { failures, .. } => drop(failures.drain(items)),
        }
        rest
    }
}

fn drop_unused_classes(batch: &mut Batch) {
    let all = std::mem::take(&mut batch.classes);
    let mut renumbered = vec![None; all.len()];
    for Candidate { class, .. } in &mut batch.candidates {
        let old = *class as usize;
        *class = *renumbered[old].get_or_insert_with(|| {
            batch.classes.push(all[old].clone());
            batch.classes.len() as u32 - 1
        });
    }
}

pub struct Generator<'a> {
    rng: Rng,
    attributes: &'a Attributes,
    extreme: bool,
}

impl<'a> Generator<'a> {
    /// Values that a healthy queue has.
    pub fn typical(seed: u64, attributes: &'a Attributes) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            attributes,
            extreme: false,
        }
    }

    /// Typical values mixed with those at the ends of each field's range.
    pub fn extreme(seed: u64, attributes: &'a Attributes) -> Self {
        Self {
            extreme: true,
            ..Self::typical(seed, attributes)
        }
    }

    pub fn input(&mut self, interface: Interface, items: usize) -> Input {
        match interface {
            Interface::Ordering => Input::Batch(self.batch(items)),
            Interface::Sharing => Input::Round(self.round(items)),
            _ => Input::Failures {
                now: NOW,
                failures: (0..items).map(|index| self.failure(index)).collect(),
            },
        }
    }

    pub fn batch(&mut self, items: usize) -> Batch {
        let classes = self.pick(10, [1, items.max(1)]);
        let mut candidates: Vec<_> = (0..items).map(|_| self.candidate(classes as u32)).collect();
        candidates.sort_by_key(|candidate| (candidate.priority, candidate.ready_at));
        let mut batch = Batch {
            now: NOW,
            seed: self.rng.u64(..),
            queue: DEFAULT_QUEUE.into(),
            classes: (0..classes)
                .map(|index| self.attributes.class(index))
                .collect(),
            task_types: TASK_TYPES.map(String::from).into(),
            candidates,
        };
        drop_unused_classes(&mut batch);
        batch
    }

    pub fn candidate(&mut self, classes: u32) -> Candidate {
        Candidate {
            class: self.rng.u32(..classes),
            task_type: self.rng.u32(..TASK_TYPES.len() as u32),
            priority: self.pick(5, [0, 9]),
            weight: self.weight(),
            attempts: self.number(0..3, [0, 1200]) as u32,
            ready_at: NOW - self.age(),
            deadline: self.rng.bool().then(|| NOW + 1 + self.age()),
        }
    }

    pub fn round(&mut self, items: usize) -> Round {
        let mut classes: Vec<_> = (0..items).map(|index| self.round_class(index)).collect();
        classes.sort_by_key(|class| class.pass);
        Round {
            now: NOW,
            seed: self.rng.u64(..),
            queue: DEFAULT_QUEUE.into(),
            priority: self.pick(5, [0, 9]),
            slots: self.pick(items.max(1) as u32, [1, 1000]),
            classes,
        }
    }

    fn round_class(&mut self, index: usize) -> RoundClass {
        let BatchClass { key, attributes } = self.attributes.class(index);
        let failure_rate = self.rng.f32() / 2.0;
        RoundClass {
            key,
            attributes,
            weight: self.weight(),
            pass: self.number(0..1 << 20, [0, 1 << 54]),
            room: self.pick(u32::MAX, [1, 2]),
            running: self.number(0..10, [0, 100_000]) as u32,
            oldest_ready_at: NOW - self.age(),
            mean_run_us: (self.rng.u8(..4) > 0)
                .then(|| self.number(50_000..200_000, [0, 24 * HOUR * 1000])),
            failure_rate: self.pick(failure_rate, [0.0, 1.0]),
        }
    }

    fn failure(&mut self, index: usize) -> Failure {
        let BatchClass { key, attributes } = self.attributes.class(index);
        let last_failed_at = NOW - self.pick(0, [1, YEAR]);
        let first_failed_at = last_failed_at - self.age();
        Failure {
            queue: DEFAULT_QUEUE.into(),
            task_type: TASK_TYPES[self.rng.usize(..TASK_TYPES.len())].into(),
            key,
            attributes,
            priority: self.pick(5, [0, 9]),
            attempts: self.number(1..10, [64, 1200]) as u32,
            cause: self.pick(Cause::Failed, [Cause::TimedOut, Cause::LeaseExpired]),
            error_kind: ERROR_KINDS[self.rng.usize(..ERROR_KINDS.len())].into(),
            retry_after_ms: self.pick(None, [Some(0), Some(YEAR)]),
            enqueued_at: first_failed_at - self.age(),
            first_failed_at,
            last_failed_at,
            deadline: self.pick(None, [Some(NOW - 1), Some(NOW + YEAR)]),
            seed: self.rng.u64(..),
        }
    }

    fn weight(&mut self) -> u16 {
        self.number(1..4, [1, 1000]) as u16
    }

    fn age(&mut self) -> u64 {
        self.number(0..HOUR, [0, YEAR])
    }

    fn number(&mut self, typical: Range<u64>, extremes: [u64; 2]) -> u64 {
        let typical = self.rng.u64(typical);
        self.pick(typical, extremes)
    }

    fn pick<T: Copy>(&mut self, typical: T, extremes: [T; 2]) -> T {
        if self.extreme && self.rng.bool() {
            extremes[self.rng.usize(..2)]
        } else {
            typical
        }
    }
}
