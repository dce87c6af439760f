//! Answers a worker whose lease is not live: it repeats itself, has lost the task, or never had it.

use std::collections::HashMap;

use crate::model::{Lease, Task};
use crate::store::{Ending, TaskRow, Tx};
use crate::{Error, Result};

/// What is known of tasks whose leases were not live.
#[derive(Default)]
pub(super) struct Refusals {
    tasks: HashMap<i64, TaskRow>,
    last_id: i64,
}

impl Refusals {
    /// The workers of `leases` are about to hear, so those that were cancelled give up their slots.
    pub async fn read(tx: &mut Tx<'_>, leases: &[Lease]) -> Result<Self> {
        if leases.is_empty() {
            return Ok(Self::default());
        }
        tx.free_cancelled(leases, 0).await?;
        let ids: Vec<i64> = leases.iter().map(|lease| lease.id).collect();
        let tasks = tx
            .find(&ids)
            .await?
            .into_iter()
            .map(|row| (row.task.id, row))
            .collect();
        Ok(Self {
            tasks,
            last_id: tx.last_id().await?,
        })
    }

    /// Repeating the `ending` that this very execution already had succeeds.
    pub fn answer(&self, lease: Lease, ending: Option<Ending>) -> Result<Task> {
        let id = lease.id;
        match self.tasks.get(&id) {
            Some(TaskRow {
                task,
                outcome: Some(had),
                ..
            }) if task.lease() == lease && ending.is_some_and(|ending| ending.as_str() == had) => {
                Ok(task.clone())
            }
            Some(TaskRow { task, .. }) => Err(Error::LeaseLost {
                id,
                state: Some(task.state),
            }),
            None if (1..=self.last_id).contains(&id) => Err(Error::LeaseLost { id, state: None }),
            None => Err(Error::NotFound(id)),
        }
    }
}
