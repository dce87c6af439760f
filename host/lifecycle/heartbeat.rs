//! Extends leases, and stores the progress that comes with a heartbeat.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::Lifecycle;
use super::refusals::Refusals;
use crate::Result;
use crate::model::{Lease, Payload, Task};

impl Lifecycle<'_> {
    /// A worker's heartbeat, which one locked task cannot hold up. Returns the tasks' live leases.
    pub async fn renew(
        self,
        leases: &[Lease],
        progress: &[(Lease, Payload)],
    ) -> Result<HashSet<Lease>> {
        let mut tx = self.store.begin().await?;
        let live: HashSet<Lease> = tx.renew(leases, progress).await?.into_iter().collect();
        let lost: Vec<Lease> = leases
            .iter()
            .filter(|lease| !live.contains(lease))
            .copied()
            .collect();
        if !lost.is_empty() {
            tx.free_cancelled(&lost, 0).await?;
        }
        tx.commit().await?;
        Ok(live)
    }

    /// Extends each lease by `length`, or by as much as its claim asked for, with a result for each.
    pub async fn heartbeat(
        self,
        leases: &[Lease],
        length: Option<Duration>,
        progress: &[(Lease, Payload)],
    ) -> Result<Vec<Result<Task>>> {
        let mut tx = self.store.begin().await?;
        let extended = tx.extend(leases, length, progress).await?.into_iter();
        let extended: HashMap<Lease, Task> = extended.map(|task| (task.lease(), task)).collect();
        let lost = leases.iter().filter(|lease| !extended.contains_key(lease));
        let refusals = Refusals::read(&mut tx, &Vec::from_iter(lost.copied())).await?;
        tx.commit().await?;
        let result = |lease: &Lease| match extended.get(lease) {
            Some(task) => Ok(task.clone()),
            None => refusals.answer(*lease, None),
        };
        Ok(leases.iter().map(result).collect())
    }
}
