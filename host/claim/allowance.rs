//! What operators' controls and governors' rulings let claims take.

use std::mem;

use crate::model::flows::FlowCounts;
use crate::model::rulings::{Rulings, holding, room};
use crate::model::{Controls, Timestamp, Usage};
use crate::store::{FlowRow, KeyRow};

pub(crate) struct Allowance<'a> {
    pub queue: &'a str,
    pub now: Timestamp,
    pub controls: Controls,
    pub usage: Usage,
    pub flows: FlowCounts,
    pub rulings: Rulings,
}

impl<'a> Allowance<'a> {
    /// One that has been told of no key yet.
    pub fn new(queue: &'a str, now: Timestamp, controls: Controls, rulings: Rulings) -> Self {
        Self {
            queue,
            now,
            controls,
            usage: Usage::default(),
            flows: FlowCounts::default(),
            rulings,
        }
    }

    /// Takes from `row` what limits its key.
    pub fn learn(&mut self, row: &mut KeyRow) {
        self.controls.add(mem::take(&mut row.layers));
        self.rulings.add(mem::take(&mut row.rulings));
        self.usage.add(&row.key, row.running, row.bucket);
    }

    /// Takes from `row` what its flow has running. The key must be known.
    pub fn learn_flow(&mut self, key: &str, row: &FlowRow) {
        if self.flow_cap(key, &row.name).is_some() {
            self.flows.entry(key, &row.name, row.running);
        }
    }

    /// Whether a task may start now.
    pub fn admits(&self, key: &str, task_type: &str, flow: &str) -> bool {
        self.room(key) > 0 && !self.is_closed(task_type) && self.flow_room(key, flow) > 0
    }

    /// The same, were there no governor.
    pub fn operators_admit(&self, key: &str, task_type: &str, flow: &str) -> bool {
        let shared = room(self.rulings.shared_limits(task_type, self.now));
        shared > 0 && self.operators_room(key) > 0 && self.flow_room(key, flow) > 0
    }

    /// Tasks that name no flow have no such cap.
    pub fn flow_cap(&self, key: &str, flow: &str) -> Option<u32> {
        if flow.is_empty() {
            return None;
        }
        self.controls.of(key).flow_max_running
    }

    pub fn flow_room(&self, key: &str, flow: &str) -> u32 {
        let under = |cap: u32| cap.saturating_sub(self.flows.running(key, flow));
        self.flow_cap(key, flow).map_or(u32::MAX, under)
    }

    pub fn type_room(&self, task_type: &str) -> u32 {
        room(self.rulings.on_type(task_type, self.now))
    }

    /// The types of which no task may start.
    pub fn closed_types(&self) -> impl Iterator<Item = &str> {
        self.rulings.types().filter(|name| self.is_closed(name))
    }

    /// How many more of the key's tasks may start now.
    pub fn room(&self, key: &str) -> u32 {
        let ruled = self.rulings.on_key(key, self.usage.running(key), self.now);
        self.operators_room(key).min(room(ruled))
    }

    /// The same, were there no governor.
    pub fn operators_room(&self, key: &str) -> u32 {
        self.controls.room(key, &self.usage, self.now)
    }

    /// When a key that has no room may get some, if time alone can give it.
    pub fn room_at(&self, key: &str) -> Option<Timestamp> {
        if self.operators_room(key) == 0 {
            return self.controls.room_at(key, &self.usage, self.now);
        }
        let ruled = self.rulings.on_key(key, self.usage.running(key), self.now);
        holding(ruled).map(|ruling| ruling.lapses_at).max()
    }

    /// How many tasks may start on the whole queue.
    pub fn queue_room(&self) -> u32 {
        room(self.rulings.on_queue(self.now))
    }

    /// How many may start before some type that is open now could be closed.
    pub fn room_in_open_types(&self) -> u32 {
        let rooms = self.rulings.types().map(|name| self.type_room(name));
        rooms.filter(|room| *room > 0).min().unwrap_or(u32::MAX)
    }

    pub fn is_closed(&self, task_type: &str) -> bool {
        self.rulings.is_closed(task_type, self.now)
    }

    /// Counts one start. `limited_type` is as [`Rulings::limited`] gave it.
    pub fn spend(&mut self, key: &str, limited_type: Option<&str>, flow: &str) {
        if self.flow_cap(key, flow).is_some() {
            *self.flows.entry(key, flow, 0) += 1;
        }
        self.controls.spend(key, &mut self.usage, self.now);
        self.rulings.spend(key, limited_type, self.now);
    }

    /// The operator's weight for the key, else the one that its task asks for.
    pub fn weight(&self, key: &str, asked: u16) -> u16 {
        self.controls.of(key).weight.unwrap_or(asked)
    }
}
