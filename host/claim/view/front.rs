//! What has been read of a queue's line of tasks by age, whatever their keys and types.

use std::collections::HashSet;

use crate::claim::Allowance;
use crate::model::Filter;
use crate::model::backlog::Position;
use crate::store::{LineRow, Queued};

#[derive(Default)]
pub(super) struct Front {
    /// Each with its index in `kinds`.
    tasks: Vec<(Queued, usize)>,
    kinds: Vec<Kind>,
    pub ended: bool,
    pub obstructed: bool,
}

/// What the tasks of one lane have in common.
pub(super) struct Kind {
    pub key: String,
    pub task_type: String,
    pub capable: bool,
    pub flow: String,
    /// Whether the filter takes its type.
    wanted: bool,
}

impl Kind {
    fn is_shown(&self, allowance: &Allowance<'_>) -> bool {
        self.wanted && allowance.admits(&self.key, &self.task_type, &self.flow)
    }
}

impl Front {
    /// Adds the lanes of the next page.
    pub fn extend(&mut self, rows: Vec<LineRow>, ended: bool, filter: &Filter) {
        let known = self.tasks.len();
        for LineRow {
            key,
            task_type,
            capable,
            flow,
            tasks,
        } in rows
        {
            self.tasks
                .extend(tasks.into_iter().map(|task| (task, self.kinds.len())));
            let wanted = filter.takes_type(&task_type);
            self.kinds.push(Kind {
                key: key.key,
                task_type,
                capable,
                flow: flow.name,
                wanted,
            });
        }
        self.tasks[known..].sort_unstable_by_key(|(task, _)| task.position);
        self.ended = ended;
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = &Queued> {
        self.tasks.iter().map(|(task, _)| task)
    }

    /// Where the next page begins; `None` before the first.
    pub fn unread(&self) -> Option<Position> {
        self.tasks.last().map(|(last, _)| last.position.next())
    }

    /// The tasks from `from` on that an ordering policy would be shown.
    pub fn candidates<'a>(
        &'a self,
        from: Position,
        allowance: &'a Allowance<'_>,
        taken: &'a HashSet<i64>,
    ) -> impl Iterator<Item = (&'a Queued, &'a Kind)> {
        let first = self.tasks.partition_point(|(task, _)| task.position < from);
        let tasks = self.tasks[first..]
            .iter()
            .map(|(task, kind)| (task, &self.kinds[*kind]));
        tasks.filter(|(task, kind)| !taken.contains(&task.position.id) && kind.is_shown(allowance))
    }

    /// Whether most of what was read is of no use to this worker. Any amount of the same may follow,
    /// so from then on the queue is read lane by lane.
    pub fn is_obstructed(&mut self, allowance: &Allowance<'_>, taken: &HashSet<i64>) -> bool {
        let is_useless = |(task, kind): &&(Queued, usize)| {
            let kind = &self.kinds[*kind];
            !(taken.contains(&task.position.id) || kind.capable && kind.is_shown(allowance))
        };
        self.obstructed =
            self.obstructed || self.tasks.iter().filter(is_useless).count() * 2 > self.tasks.len();
        self.obstructed
    }
}
