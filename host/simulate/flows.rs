//! The ready tasks of each flow, and whose turn it is, as `flows.sql` keeps that.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};

use crate::model::backlog::{ClassId, Position};

#[derive(Default)]
pub(super) struct Flows {
    classes: HashMap<ClassId, Round>,
    turns: i64,
    /// The turn just before those of the current claim.
    claim_began: i64,
}

/// One class's flows that have a task.
#[derive(Default)]
struct Round {
    lines: HashMap<String, Line>,
    order: BTreeSet<(Rank, String)>,
    /// Where a flow that gains work joins: just ahead of those that were served last.
    entry: i64,
}

struct Line {
    rank: Rank,
    tasks: BTreeSet<Position>,
}

/// A turn, and a task's id.
type Rank = (i64, i64);

impl Flows {
    pub fn begin_claim(&mut self) {
        self.turns += 1;
        self.claim_began = self.turns;
    }

    pub fn insert(&mut self, class: ClassId, flow: &str, task: Position) {
        let round = self.classes.entry(class).or_default();
        let line = round.lines.entry(flow.into()).or_insert_with(|| {
            let (rank, tasks) = ((round.entry, task.id), BTreeSet::new());
            round.order.insert((rank, flow.into()));
            Line { rank, tasks }
        });
        line.tasks.insert(task);
    }

    /// Removes a task. If it was `served`, its flow goes to the back.
    pub fn remove(&mut self, class: &ClassId, flow: &str, task: Position, served: bool) {
        let Some(round) = self.classes.get_mut(class) else {
            return;
        };
        let Some((flow, mut line)) = round.lines.remove_entry(flow) else {
            return;
        };
        round.order.remove(&(line.rank, flow.clone()));
        line.tasks.remove(&task);
        if served {
            self.turns += 1;
            (line.rank, round.entry) = ((self.turns, 0), self.claim_began);
        }
        if !line.tasks.is_empty() {
            round.order.insert((line.rank, flow.clone()));
            round.lines.insert(flow, line);
        }
    }

    /// A class's next `limit` tasks that are `wanted`: one from each flow in turn, within its `room`.
    pub fn in_turn(
        &self,
        class: &ClassId,
        room: impl Fn(&str) -> u32,
        wanted: impl Fn(&Position) -> bool,
        limit: usize,
    ) -> Vec<Position> {
        let Some(round) = self.classes.get(class) else {
            return Vec::new();
        };
        let mut unserved = round.order.iter().map(|(_, flow)| {
            let tasks = round.lines[flow].tasks.iter();
            tasks.filter(|task| wanted(task)).take(room(flow) as usize)
        });
        let (mut served, mut tasks) = (VecDeque::new(), Vec::new());
        while tasks.len() < limit
            && let Some(mut line) = unserved.next().or_else(|| served.pop_front())
        {
            if let Some(task) = line.next() {
                tasks.push(*task);
                served.push_back(line);
            }
        }
        tasks
    }

    /// The oldest task after `after` that is `wanted`, among a class's flows that are `open`.
    pub fn oldest(
        &self,
        class: &ClassId,
        open: impl Fn(&str) -> bool,
        wanted: impl Fn(&Position) -> bool,
        after: Option<Position>,
    ) -> Option<Position> {
        let lines = self.classes.get(class)?.lines.iter();
        let range = (after.map_or(Unbounded, Excluded), Unbounded);
        let first = |(_, line): (_, &Line)| line.tasks.range(range).copied().find(&wanted);
        lines.filter(|(flow, _)| open(flow)).filter_map(first).min()
    }
}
