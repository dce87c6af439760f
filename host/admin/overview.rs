//! The whole deployment at a glance, as the metrics and the dashboard show it.

use std::cmp::Reverse;

use crate::model::{
    Binding, ClassStatus, Payload, QueueStatus, Selection, Task, TaskState, Timestamp,
};
use crate::store::Share;
use crate::{Engine, Result};

/// The busiest classes that are shown by name.
const CLASSES: u32 = 25;
const PARKED_TASKS: u32 = 25;
const CHARTED_QUEUES: u32 = 4;
/// As many as the dashboard has colours.
const CHARTED_KEYS: u32 = 7;

/// What is there now. Reading it reads every live task.
pub(crate) struct Counts {
    pub at: Timestamp,
    /// Busiest first.
    pub queues: Vec<QueueStatus>,
    pub classes: Vec<ClassStatus>,
    pub policies: Vec<Binding>,
}

impl Counts {
    pub async fn read(engine: &Engine) -> Result<Self> {
        let at = engine.now().await?;
        let mut queues = engine.queues().await?;
        queues.sort_by_key(|q| Reverse(q.ready + q.delayed + q.running + q.retry_wait + q.parked));
        Ok(Self {
            at,
            queues,
            classes: engine.status(None, CLASSES).await?,
            policies: engine.policies().await?,
        })
    }
}

/// Who ran in the last hour, and what was given up on.
pub(crate) struct History {
    pub shares: Vec<Share>,
    /// The oldest, without their payloads.
    pub parked: Vec<Task>,
}

impl History {
    pub async fn read(engine: &Engine) -> Result<Self> {
        let shares = engine.shares(CHARTED_QUEUES, CHARTED_KEYS).await?;
        let oldest = Selection::all()
            .state(TaskState::Parked)
            .limit(PARKED_TASKS);
        let mut parked = engine.tasks(&oldest).await?;
        for task in &mut parked {
            task.payload = Payload::default();
        }
        Ok(Self { shares, parked })
    }
}
