//! The ready tasks, indexed so that no read walks past a held key's backlog.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet};
use std::ops::Bound::{Excluded, Unbounded};

use crate::model::Timestamp;
use crate::model::backlog::{ClassId, Position, Ready};

#[derive(Default)]
pub(super) struct ReadyTasks {
    by_id: HashMap<i64, Ready>,
    /// Only classes that have a task.
    by_class: HashMap<ClassId, BTreeSet<Position>>,
    /// Each of those classes, by its oldest task.
    fronts: BTreeMap<Position, ClassId>,
    /// Each class's tasks by type. It is kept only if a type may be closed.
    lanes: Option<HashMap<ClassId, HashMap<String, BTreeSet<Position>>>>,
}

pub(super) fn class_of(task: &Ready) -> ClassId {
    ClassId {
        priority: task.position.priority,
        key: task.key.clone(),
    }
}

impl ReadyTasks {
    pub fn new(by_type: bool) -> Self {
        Self {
            lanes: by_type.then(HashMap::new),
            ..Self::default()
        }
    }

    pub fn get(&self, id: i64) -> Option<&Ready> {
        self.by_id.get(&id)
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn insert(&mut self, task: Ready) {
        self.edit(class_of(&task), |line| line.insert(task.position));
        if let Some(lanes) = &mut self.lanes {
            let lane = lanes
                .entry(class_of(&task))
                .or_default()
                .entry(task.task_type.clone());
            lane.or_default().insert(task.position);
        }
        self.by_id.insert(task.position.id, task);
    }

    /// Its lane stays, empty or not: on Postgres too, only a claim finds that out.
    pub fn remove(&mut self, id: i64) -> Option<Ready> {
        let task = self.by_id.remove(&id)?;
        self.edit(class_of(&task), |line| line.remove(&task.position));
        let lanes = self.lanes_of(&class_of(&task));
        if let Some(lane) = lanes.and_then(|lanes| lanes.get_mut(&task.task_type)) {
            lane.remove(&task.position);
        }
        Some(task)
    }

    fn lanes_of(&mut self, class: &ClassId) -> Option<&mut HashMap<String, BTreeSet<Position>>> {
        self.lanes.as_mut()?.get_mut(class)
    }

    /// Drops the class's empty lanes, but for those of `closed` types. Returns whether it has any left.
    pub fn tidy(&mut self, class: &ClassId, closed: &HashSet<String>) -> bool {
        let Some(lanes) = self.lanes_of(class) else {
            return self.by_class.contains_key(class);
        };
        lanes.retain(|task_type, lane| !lane.is_empty() || closed.contains(task_type));
        !lanes.is_empty()
    }

    /// Whether the class has lanes, and all are of `closed` types.
    pub fn is_shut(&self, class: &ClassId, closed: &HashSet<String>) -> bool {
        let lanes = self.lanes.as_ref().and_then(|lanes| lanes.get(class));
        lanes.is_some_and(|lanes| {
            !lanes.is_empty() && lanes.keys().all(|name| closed.contains(name))
        })
    }

    /// Each class that has a task, with its oldest, in order.
    pub fn fronts(&self) -> impl Iterator<Item = (Position, &ClassId)> {
        self.fronts.iter().map(|(front, class)| (*front, class))
    }

    /// By priority, when the oldest task of a key that is `open` became ready.
    pub fn heads(&self, open: impl Fn(&str) -> bool) -> [Option<Timestamp>; 10] {
        std::array::from_fn(|priority| {
            let first = Position {
                priority: priority as u8,
                ..Position::FIRST
            };
            let mut tier = self
                .fronts
                .range(first..)
                .take_while(|(front, _)| front.priority == first.priority);
            tier.find(|(_, class)| open(&class.key))
                .map(|(front, _)| front.available_at)
        })
    }

    /// Like [`of`](Self::of), for the first `limit` whose types are `wanted`.
    pub fn of_types(
        &self,
        class: &ClassId,
        wanted: impl Fn(&str) -> bool,
        after: Option<Position>,
        limit: usize,
    ) -> Vec<&Ready> {
        let lanes = self.lanes.as_ref().and_then(|lanes| lanes.get(class));
        let Some(lanes) = lanes.filter(|lanes| !lanes.keys().all(|task_type| wanted(task_type)))
        else {
            return self.of(class, after).take(limit).collect();
        };
        let range = (after.map_or(Unbounded, Excluded), Unbounded);
        let lanes = lanes.iter().filter(|(task_type, _)| wanted(task_type));
        let merged: BTreeSet<_> = lanes
            .flat_map(|(_, lane)| lane.range(range).take(limit))
            .collect();
        merged
            .iter()
            .take(limit)
            .map(|position| &self.by_id[&position.id])
            .collect()
    }

    /// The class's tasks after `after`, oldest first.
    pub fn of(&self, class: &ClassId, after: Option<Position>) -> impl Iterator<Item = &Ready> {
        let range = (after.map_or(Unbounded, Excluded), Unbounded);
        let line = self.by_class.get(class).into_iter();
        line.flat_map(move |line| line.range(range))
            .map(|position| &self.by_id[&position.id])
    }

    /// The first `limit` tasks after `after` among the keys that are `open`: a merge of their classes,
    /// each of which `next` steps through.
    pub fn oldest(
        &self,
        open: impl Fn(&str) -> bool,
        next: impl Fn(&ClassId, Option<Position>) -> Option<Position>,
        after: Option<Position>,
        limit: usize,
    ) -> Vec<Ready> {
        let classes = self.fronts.iter().filter(|(_, class)| open(&class.key));
        let mut unmerged = classes.peekable();
        let mut merging = BinaryHeap::new();
        let entry = |class, after| next(class, after).map(|position| Reverse((position, class)));
        let mut tasks = Vec::new();
        while tasks.len() < limit {
            // A class joins the merge only once its oldest task could come next.
            while let Some((_, class)) = unmerged.next_if(|(front, _)| {
                let next: Option<&Reverse<(Position, _)>> = merging.peek();
                next.is_none_or(|Reverse((next, _))| *front < next)
            }) {
                merging.extend(entry(class, after));
            }
            let Some(Reverse((position, class))) = merging.pop() else {
                break;
            };
            tasks.push(self.by_id[&position.id].clone());
            merging.extend(entry(class, Some(position)));
        }
        tasks
    }

    fn edit(&mut self, class: ClassId, change: impl FnOnce(&mut BTreeSet<Position>) -> bool) {
        let line = self.by_class.entry(class.clone()).or_default();
        if let Some(front) = line.first() {
            self.fronts.remove(front);
        }
        change(line);
        if let Some(&front) = line.first() {
            self.fronts.insert(front, class);
        } else {
            self.by_class.remove(&class);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_merge_equals_sorting_everything() {
        let mut rng = fastrand::Rng::with_seed(5);
        let (mut ready, mut all) = (ReadyTasks::default(), BTreeMap::new());
        for id in 0..600 {
            let position = Position {
                priority: rng.u8(..2),
                available_at: Timestamp::from_timestamp_nanos(rng.i64(0..20)),
                id,
            };
            let key = rng.u8(..12).to_string();
            all.insert(position, key.clone());
            ready.insert(Ready {
                position,
                key,
                task_type: "task".into(),
                flow: String::new(),
                weight: 1,
                attempts: 0,
                deadline: None,
                capable: true,
            });
            if let Some(removed) = ready.remove(rng.i64(0..=id)) {
                all.remove(&removed.position);
            }

            let (held, limit) = (rng.u8(..12).to_string(), rng.usize(1..40));
            let after = rng.choice(all.keys().copied()).filter(|_| rng.bool());
            let expected = all
                .iter()
                .filter(|(position, key)| Some(**position) > after && **key != held)
                .map(|(position, _)| *position);
            let next =
                |class: &ClassId, after| ready.of(class, after).next().map(|task| task.position);
            let merged = ready.oldest(|key| key != held, next, after, limit);
            let merged = merged.iter().map(|task| task.position);
            assert!(merged.eq(expected.take(limit)), "at task {id}");
        }
    }
}
