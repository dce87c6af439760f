//! Builds a [`Batch`], in which each key and each task type is named once.

use std::collections::HashMap;

use super::{Batch, BatchClass, Candidate};

/// Collects the candidates of a [`Batch`], and numbers their keys and types as they first appear.
#[derive(Debug)]
#[must_use]
pub struct BatchBuilder {
    batch: Batch,
    classes: HashMap<String, u32>,
    task_types: HashMap<String, u32>,
}

impl BatchBuilder {
    /// A batch with no candidates yet.
    pub fn new(queue: impl Into<String>, now: u64, seed: u64) -> Self {
        Self {
            batch: Batch {
                now,
                seed,
                queue: queue.into(),
                ..Batch::default()
            },
            classes: HashMap::new(),
            task_types: HashMap::new(),
        }
    }

    /// The index for [`Candidate::class`]. `attributes` is called only if the key is new.
    pub fn class(&mut self, key: &str, attributes: impl FnOnce() -> String) -> u32 {
        index_of(key, &mut self.classes, &mut self.batch.classes, || {
            BatchClass {
                key: key.into(),
                attributes: attributes(),
            }
        })
    }

    /// The index for [`Candidate::task_type`].
    pub fn task_type(&mut self, name: &str) -> u32 {
        index_of(
            name,
            &mut self.task_types,
            &mut self.batch.task_types,
            || name.into(),
        )
    }

    /// Adds a candidate whose indexes came from this builder.
    pub fn push(&mut self, candidate: Candidate) {
        self.batch.candidates.push(candidate);
    }

    /// The batch, with its candidates in the order that they were pushed.
    pub fn build(self) -> Batch {
        self.batch
    }
}

/// Where `name` stands in `list`, which gains the `entry` for it if it is new.
fn index_of<T>(
    name: &str,
    indexes: &mut HashMap<String, u32>,
    list: &mut Vec<T>,
    entry: impl FnOnce() -> T,
) -> u32 {
    if let Some(&index) = indexes.get(name) {
        return index;
    }
    let index = list.len() as u32;
    list.push(entry());
    indexes.insert(name.into(), index);
    index
}
