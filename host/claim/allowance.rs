//! What operators' controls and governors' rulings let claims take.

use std::mem;

use crate::model::rulings::{Rulings, holding, room};
use crate::model::{Controls, Timestamp, Usage};
use crate::store::KeyRow;

pub(crate) struct Allowance<'a> {
    pub queue: &'a str,
    pub now: Timestamp,
    pub controls: Controls,
    pub usage: Usage,
    pub rulings: Rulings,
}

impl Allowance<'_> {
    /// Takes from `row` what limits its key.
    pub fn learn(&mut self, row: &mut KeyRow) {
        self.controls.add(mem::take(&mut row.layers));
        self.rulings.add(mem::take(&mut row.rulings));
        self.usage.add(&row.key, row.running, row.bucket);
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
        let rooms = self
            .rulings
            .types()
            .map(|name| room(self.rulings.on_type(name, self.now)));
        rooms.filter(|room| *room > 0).min().unwrap_or(u32::MAX)
    }

    pub fn is_closed(&self, task_type: &str) -> bool {
        self.rulings.is_closed(task_type, self.now)
    }

    /// Counts one start. `limited_type` is as [`Rulings::limited`] gave it.
    pub fn spend(&mut self, key: &str, limited_type: Option<&str>) {
        self.controls.spend(key, &mut self.usage, self.now);
        self.rulings.spend(key, limited_type, self.now);
    }

    /// The operator's weight for the key, else the one that its task asks for.
    pub fn weight(&self, key: &str, asked: u16) -> u16 {
        self.controls.of(key).weight.unwrap_or(asked)
    }
}
