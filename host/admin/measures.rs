//! The whole deployment in figures, as the metrics show it.

use std::cmp::Reverse;

use crate::model::{Binding, QueueStatus};
use crate::store::{Load, StallCount, Total};
use crate::{Engine, Result};

/// The classes that are named for their backlogs.
const BUSIEST: u32 = 25;

/// Those that are named for each of their waits, their running tasks and their failures.
const LEADERS: u32 = 10;

/// Reading it reads every live task.
pub(crate) struct Measures {
    /// Busiest first.
    pub queues: Vec<QueueStatus>,
    pub loads: Vec<Load>,
    pub totals: Vec<Total>,
    pub stalls: Vec<StallCount>,
    pub policies: Vec<Binding>,
}

impl Measures {
    pub async fn read(engine: &Engine) -> Result<Self> {
        let policies = engine.policies().await?;
        let mut tx = engine.store().begin_unpinned().await?;
        let (now, _) = tx.now_and_revision().await?;
        let mut queues = tx.queue_statuses().await?;
        queues.sort_by_key(|q| Reverse(q.ready + q.delayed + q.running + q.retry_wait + q.parked));
        let measures = Self {
            queues,
            loads: tx.loads(now, BUSIEST, LEADERS).await?,
            totals: tx.totals().await?,
            stalls: tx.stall_counts().await?,
            policies,
        };
        tx.commit().await?;
        Ok(measures)
    }
}
