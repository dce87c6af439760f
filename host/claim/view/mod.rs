//! A dispatch's picture of its queue: what it has read, and what its claims have decided so far.
//!
//! The first round trip reads about as much as the claims will need. Where that guess falls short,
//! the view reads on, so every answer is what the whole queue would have given. Nothing is written
//! until the dispatch closes, and the queue's lock keeps the picture true until then.

mod classes;
mod decisions;
mod flows;
mod front;
mod lane;
mod reading;
mod turn;

use std::collections::{HashMap, HashSet};

use self::classes::Classes;
use self::flows::Turns;
use self::front::Front;
pub(super) use self::turn::Served;
use super::Allowance;
use crate::model::backlog::{Among, Charge, ClassId};
use crate::model::{Filter, REPLY_BYTES, Timestamp};
use crate::store::{FirstPages, KeyRow, LineRow, Tx};

pub(super) struct View<'a> {
    tx: &'a mut Tx<'static>,
    queue: &'a str,
    now: Timestamp,
    /// Whether an ordering policy decides.
    by_age: bool,
    readers: Vec<Reader>,
    /// The keys that the allowance has been told about.
    known_keys: HashSet<String>,
    taken: HashSet<i64>,
    /// The classes that claims have settled, each with its latest charge.
    settled: HashMap<ClassId, Option<Charge>>,
    turns: Turns,
    /// The tasks that the remaining claims ask for.
    pub slots_left: usize,
    bytes_left: u64,
    /// Classes that were read only to be held, or to have their heads moved.
    chores: usize,
    /// Whether each task is locked as it is chosen. That costs round trips, but passes over those
    /// that someone else holds; otherwise one such task fails the whole dispatch.
    pub careful: bool,
    pub met_locked_task: bool,
    /// Whether the watchdog may want some task started.
    pub has_overdue: bool,
}

/// What has been read of some classes, for the claims that share one filter.
struct Reader {
    filter: Filter,
    among: Among,
    overdue: Option<Vec<LineRow>>,
    front: Front,
    classes: Classes,
    has_taken: bool,
}

impl<'a> View<'a> {
    pub fn new(
        tx: &'a mut Tx<'static>,
        allowance: &Allowance<'a>,
        by_age: bool,
        careful: bool,
    ) -> Self {
        Self {
            tx,
            queue: allowance.queue,
            now: allowance.now,
            by_age,
            readers: Vec::new(),
            known_keys: HashSet::new(),
            taken: HashSet::new(),
            settled: HashMap::new(),
            turns: Turns::default(),
            slots_left: 0,
            bytes_left: REPLY_BYTES,
            chores: 0,
            careful,
            met_locked_task: false,
            has_overdue: false,
        }
    }

    /// Takes in what the first round trip read for one filter.
    pub fn add(&mut self, filter: &Filter, pages: FirstPages, allowance: &mut Allowance<'_>) {
        let reader = self.reader_for(filter, Among::All);
        match pages.line {
            Some(page) => self.add_line(reader, page, allowance),
            None => self.readers[reader].front.obstructed = true,
        }
        if let Some(page) = pages.classes {
            self.add_classes(reader, page, allowance);
        }
    }

    /// Whether some claim had to read an ordering policy's tasks lane by lane.
    pub fn was_obstructed(&mut self, allowance: &Allowance<'_>) -> bool {
        let mut fronts = self.readers.iter_mut().map(|reader| &mut reader.front);
        fronts.any(|front| !front.ended && front.is_obstructed(allowance, &self.taken))
    }

    /// Whether overdue tasks were looked for, and none was started.
    pub fn looked_in_vain(&self) -> bool {
        self.readers.iter().any(|reader| reader.overdue.is_some()) && self.rescued().is_empty()
    }

    fn rescued(&self) -> Vec<i64> {
        let overdue = self
            .readers
            .iter()
            .filter_map(|reader| reader.overdue.as_ref());
        let ids = overdue
            .flatten()
            .flat_map(|row| &row.tasks)
            .map(|task| task.position.id);
        ids.filter(|id| self.taken.contains(id)).collect()
    }

    fn reader_for(&mut self, filter: &Filter, among: Among) -> usize {
        let known = self
            .readers
            .iter()
            .position(|reader| reader.filter == *filter && reader.among == among);
        known.unwrap_or_else(|| {
            self.readers.push(Reader {
                filter: filter.clone(),
                among,
                overdue: None,
                front: Front::default(),
                classes: Classes::default(),
                has_taken: false,
            });
            self.readers.len() - 1
        })
    }

    /// Only the first row of a key counts: a later one knows nothing of this dispatch's starts.
    fn meet(&mut self, row: &mut KeyRow, allowance: &mut Allowance<'_>) {
        if self.known_keys.insert(row.key.clone()) {
            allowance.learn(row);
        }
    }

    fn meet_line(&mut self, rows: &mut [LineRow], allowance: &mut Allowance<'_>) {
        for row in rows {
            self.meet(&mut row.key, allowance);
            allowance.learn_flow(&row.key.key, &row.flow);
        }
    }
}
