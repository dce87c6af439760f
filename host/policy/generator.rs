//! Seeded values from which each interface's `samples` builds inputs like the host's.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use crate::model::DEFAULT_CLASS;

pub(super) const NOW: u64 = 1_800_000_000_000;
pub(super) const HOUR: u64 = 3_600_000;
pub(super) const YEAR: u64 = 365 * 24 * HOUR;
pub(super) const TASK_TYPES: [&str; 4] = ["email", "export", "webhook", "größe \"ändern\" 写真"];

/// The operator's JSON by fairness key, where `*` stands for every other key.
///
/// Collect it from pairs of a key and its JSON.
#[derive(Clone, Debug, Default)]
pub struct Attributes(BTreeMap<String, String>);

impl Attributes {
    /// The key's JSON; empty when there is none.
    pub fn of(&self, key: &str) -> String {
        let json = self.0.get(key).or(self.0.get("*"));
        json.cloned().unwrap_or_default()
    }

    /// Each key, or `*`, with its JSON.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    /// The named keys, so many at a time, and then the rest.
    pub(super) fn in_groups(&self, size: usize) -> impl Iterator<Item = Self> {
        let (named, rest): (Vec<_>, Vec<_>) = self
            .0
            .clone()
            .into_iter()
            .partition(|(key, _)| is_named(key));
        let groups: Vec<_> = named
            .chunks(size.max(1))
            .chain(rest.chunks(1))
            .map(<[_]>::to_vec)
            .collect();
        groups.into_iter().map(Self::from_iter)
    }
}

impl FromIterator<(String, String)> for Attributes {
    fn from_iter<Pairs: IntoIterator<Item = (String, String)>>(pairs: Pairs) -> Self {
        Self(pairs.into_iter().collect())
    }
}

fn is_named(key: &str) -> bool {
    !["*", DEFAULT_CLASS].contains(&key)
}

pub(super) struct Generator<'a> {
    pub rng: Rng,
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

    /// The `index`th key and its attributes. The keys that have attributes come first, so that
    /// even a small input has them.
    pub fn key(&self, index: usize) -> (String, String) {
        let named = self.attributes.0.keys().map(String::as_str);
        let key = named
            .filter(|key| is_named(key))
            .chain([DEFAULT_CLASS])
            .nth(index)
            .map_or_else(|| format!("tenant-{index}"), String::from);
        let attributes = self.attributes.of(&key);
        (key, attributes)
    }

    pub fn weight(&mut self) -> u16 {
        self.number(1..4, [1, 1000]) as u16
    }

    pub fn age(&mut self) -> u64 {
        self.number(0..HOUR, [0, YEAR])
    }

    pub fn number(&mut self, typical: Range<u64>, extremes: [u64; 2]) -> u64 {
        let typical = self.rng.u64(typical);
        self.pick(typical, extremes)
    }

    pub fn pick<T: Copy>(&mut self, typical: T, extremes: [T; 2]) -> T {
        if self.extreme && self.rng.bool() {
            extremes[self.rng.usize(..2)]
        } else {
            typical
        }
    }
}
