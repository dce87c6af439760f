//! The whole deployment at a glance, as the metrics show it.

use std::cmp::Reverse;

use crate::model::{Binding, ClassStatus, QueueStatus};
use crate::{Engine, Result};

/// The busiest classes that are shown by name.
const CLASSES: u32 = 25;

/// What is there now. Reading it reads every live task.
pub(crate) struct Counts {
    /// Busiest first.
    pub queues: Vec<QueueStatus>,
    pub classes: Vec<ClassStatus>,
    pub policies: Vec<Binding>,
}

impl Counts {
    pub async fn read(engine: &Engine) -> Result<Self> {
        let mut queues = engine.queues().await?;
        queues.sort_by_key(|q| Reverse(q.ready + q.delayed + q.running + q.retry_wait + q.parked));
        Ok(Self {
            queues,
            classes: engine.status(None, CLASSES).await?,
            policies: engine.policies().await?,
        })
    }
}
