//! Extends leases.

use std::collections::HashMap;
use std::time::Duration;

use super::Lifecycle;
use super::refusals::Refusals;
use crate::Result;
use crate::model::{Lease, Task};

impl Lifecycle<'_> {
    /// Extends each lease by `length`, or by as much as its claim asked for, with a result for each.
    pub async fn heartbeat(
        self,
        leases: &[Lease],
        length: Option<Duration>,
    ) -> Result<Vec<Result<Task>>> {
        let mut tx = self.store.begin().await?;
        let extended = tx.extend(leases, length).await?.into_iter();
        let extended: HashMap<Lease, Task> = extended.map(|task| (task.lease(), task)).collect();
        let lost = leases.iter().filter(|lease| !extended.contains_key(lease));
        let refusals = Refusals::read(&mut tx, lost.map(|lease| lease.id).collect()).await?;
        tx.commit().await?;
        let result = |lease: &Lease| match extended.get(lease) {
            Some(task) => Ok(task.clone()),
            None => refusals.answer(*lease, None),
        };
        Ok(leases.iter().map(result).collect())
    }
}
