//! Gives each charted key a colour that it keeps, whoever else comes and goes.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use crate::locking::lock;

/// More than a chart names, so that one which falls free rests before it is used again.
/// Each shows on a light and on a dark page.
const COLOURS: [&str; 12] = [
    "#3ca951", "#ff8ab7", "#97bbf5", "#9c6b4e", "#0e8a9b", "#c2408f", "#b5c934", "#ff725c",
    "#6cc5b0", "#4269d0", "#efb118", "#a463f2",
];

const REMEMBERED_QUEUES: usize = 1000;

#[derive(Default)]
pub(super) struct Palettes(Mutex<HashMap<String, Palette>>);

#[derive(Default)]
struct Palette {
    /// For each colour, its key and the last chart that showed it.
    owners: [(String, u64); COLOURS.len()],
    charts: u64,
}

impl Palettes {
    /// A colour for each of the `keys` of one chart.
    pub fn colours(&self, queue: &str, keys: &[&str]) -> Vec<&'static str> {
        let mut palettes = lock(&self.0);
        if palettes.len() > REMEMBERED_QUEUES {
            palettes.clear();
        }
        let palette = palettes.entry(queue.into()).or_default();
        palette.charts += 1;
        for (owner, shown) in &mut palette.owners {
            if keys.contains(&owner.as_str()) {
                *shown = palette.charts;
            }
        }
        keys.iter().map(|key| COLOURS[palette.place(key)]).collect()
    }
}

impl Palette {
    /// A newcomer takes the colour that has rested longest. Among unused ones its hash chooses, so
    /// hosts mostly agree.
    fn place(&mut self, key: &str) -> usize {
        if let Some(own) = self.owners.iter().position(|(owner, _)| owner == key) {
            return own;
        }
        let first = (fingerprint(key) % COLOURS.len() as u64) as usize;
        let places = (first..COLOURS.len()).chain(0..first);
        let place = places
            .min_by_key(|place| self.owners[*place].1)
            .unwrap_or(first);
        self.owners[place] = (key.into(), self.charts);
        place
    }
}

/// The same in every process of one build.
pub(super) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
