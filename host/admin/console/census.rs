//! Every queue, type and tenant, counted at one time.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::queue::{LayersByKey, QueueCensus, Rows};
use crate::model::{Binding, Timestamp};
use crate::store::console::Tally;
use crate::{Engine, Result};

/// The span over which shares are compared with weights.
pub(crate) const RECENT_MINUTES: i64 = 5;

/// The keys that a queue's chart names.
const CHARTED_KEYS: usize = 7;

/// Reading it reads every live task.
pub(crate) struct Census {
    pub at: Timestamp,
    pub queues: BTreeMap<String, QueueCensus>,
    /// Oldest first.
    pub policy_changes: Vec<Binding>,
}

impl Census {
    /// About how many bytes [`take`](Self::take) would read.
    pub async fn cost(engine: &Engine) -> Result<u64> {
        let mut tx = engine.store().begin_unpinned().await?;
        let bytes = tx.census_bytes().await?;
        tx.commit().await?;
        Ok(bytes)
    }

    pub async fn take(engine: &Engine) -> Result<Self> {
        let policies = engine.policies().await?;
        let mut tx = engine.store().begin_census().await?;
        let (at, _) = tx.now_and_revision().await?;
        let since = at - TimeDelta::minutes(RECENT_MINUTES);
        let mut rows = BTreeMap::new();
        deal(tx.tallies(at).await?, &mut rows, |to| &mut to.tallies);
        deal(tx.service(since, at).await?, &mut rows, |to| {
            &mut to.service
        });
        let minutes = tx.minutes(CHARTED_KEYS, at).await?;
        deal(minutes, &mut rows, |to| &mut to.minutes);
        deal(tx.restraints(at).await?, &mut rows, |to| &mut to.restraints);
        let (stalls, _) = tx.stalls(None, u32::MAX).await?;
        deal(stalls, &mut rows, |to| &mut to.stalls);
        let layers = tx.layers(None, None).await?;
        let policy_changes = tx.binding_history(None, 0, None).await?;
        tx.commit().await?;

        // With many keys this takes long enough to hold up the claims that share a thread with it.
        let summing = tokio::task::spawn_blocking(move || {
            let layers = LayersByKey::new(layers);
            let sum = |(name, rows): (String, Rows)| {
                let queue = QueueCensus::new(&name, rows, &layers, &policies);
                (name, queue)
            };
            rows.into_iter().map(sum).collect()
        });
        Ok(Self {
            at,
            queues: summing.await.map_err(|_| sqlx::Error::WorkerCrashed)?,
            policy_changes,
        })
    }

    pub fn tally(&self) -> Tally {
        let mut total = Tally::default();
        for queue in self.queues.values() {
            total += queue.tally;
        }
        total
    }
}

fn deal<T>(
    items: Vec<(String, T)>,
    queues: &mut BTreeMap<String, Rows>,
    list: fn(&mut Rows) -> &mut Vec<T>,
) {
    for (queue, item) in items {
        list(queues.entry(queue).or_default()).push(item);
    }
}
