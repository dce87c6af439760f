//! Ordered tasks: a flow has one in line at a time.

use std::collections::{HashMap, VecDeque};

use crate::simulate::Arrival;

/// By key and flow, the ordered tasks that have arrived and are not done.
#[derive(Default)]
pub(super) struct OrderedFlows<'a>(HashMap<(&'a str, &'a str), VecDeque<i64>>);

impl<'a> OrderedFlows<'a> {
    /// Returns whether the task goes into line at once.
    pub fn arrive(&mut self, id: i64, task: &'a Arrival) -> bool {
        if !task.ordered {
            return true;
        }
        let waiting = self.0.entry((task.class(), &task.flow)).or_default();
        waiting.push_back(id);
        waiting.len() == 1
    }

    /// Returns the task that goes into line now that this one is done.
    pub fn finish(&mut self, task: &'a Arrival) -> Option<i64> {
        let waiting = self.0.get_mut(&(task.class(), &*task.flow));
        let waiting = waiting.filter(|_| task.ordered)?;
        waiting.pop_front();
        waiting.front().copied()
    }
}
