//! What has been read of one lane: a stretch of its due tasks, with no gap.

use std::collections::HashSet;

use crate::model::backlog::Position;
use crate::store::{Address, LaneRow, Page, Queued};

pub(super) struct Lane {
    pub address: Address,
    pub task_type: String,
    pub capable: bool,
    pub flow: String,
    /// As in [`LaneRow::rank`].
    pub rank: Option<String>,
    /// As stored: no task stands before it.
    pub head: Position,
    /// Where the stretch begins. That is the head, unless a claim has skipped ahead.
    start: Position,
    pub tasks: Vec<Queued>,
    ended: bool,
}

/// What comes next in a lane.
#[derive(Clone, Copy)]
pub(super) enum Next {
    /// An index into [`Lane::tasks`].
    Task(usize),
    /// The lane must be read from here.
    Unread(Position),
    End,
}

impl Lane {
    pub fn new(row: LaneRow) -> Self {
        Self {
            address: row.address,
            task_type: row.task_type,
            capable: row.capable,
            flow: row.flow.name,
            rank: row.rank,
            head: row.head,
            start: row.head,
            tasks: row.tasks.items,
            ended: row.tasks.ended,
        }
    }

    /// The first task at `from` or after it that is not taken.
    pub fn first(&self, from: Position, taken: &HashSet<i64>) -> Next {
        if from.priority > self.head.priority {
            return Next::End;
        }
        let from = from.max(self.head);
        if from < self.start {
            return Next::Unread(from);
        }
        match self.onward(
            self.tasks.partition_point(|task| task.position < from),
            taken,
        ) {
            Next::Unread(unread) => Next::Unread(unread.max(from)),
            next => next,
        }
    }

    /// The first task at `index` or after it that is not taken.
    pub fn onward(&self, index: usize, taken: &HashSet<i64>) -> Next {
        match (index..self.tasks.len())
            .find(|index| !taken.contains(&self.tasks[*index].position.id))
        {
            Some(index) => Next::Task(index),
            None if self.ended => Next::End,
            None => Next::Unread(self.unread()),
        }
    }

    /// Adds a page that was read from `from`. One that does not join the stretch replaces it.
    pub fn extend(&mut self, from: Position, page: Page<Queued>) {
        if from != self.unread() {
            self.start = from;
            self.tasks.clear();
        }
        self.tasks.extend(page.items);
        self.ended = page.ended;
    }

    /// Whether the task that the head points to has gone.
    pub fn is_stale(&self) -> bool {
        self.tasks
            .first()
            .is_none_or(|task| task.position != self.head)
    }

    /// A place before which the lane has no task left, if the head should move there or beyond.
    pub fn cleared_up_to(&self, taken: &HashSet<i64>) -> Option<Position> {
        if self.start != self.head {
            return None;
        }
        match self.onward(0, taken) {
            Next::Task(index) => {
                Some(self.tasks[index].position).filter(|first| *first != self.head)
            }
            Next::Unread(_) | Next::End => Some(self.unread()),
        }
    }

    fn unread(&self) -> Position {
        self.tasks
            .last()
            .map_or(self.start, |last| last.position.next())
    }
}
