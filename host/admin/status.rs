//! Who is waiting, and whether all is well.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Request;
use crate::model::{Check, ClassStatus, Health, QueueStatus};
use crate::{Engine, Result};

/// Counts the live tasks of each queue.
#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListQueues {
    /// Only this queue.
    pub queue: Option<String>,
}

/// The queues that have live tasks or are paused.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Queues {
    /// By name.
    pub queues: Vec<QueueStatus>,
}

impl Request for ListQueues {
    type Reply = Queues;

    async fn run(&self, engine: &Engine) -> Result<Queues> {
        let mut queues = engine.queues().await?;
        if let Some(wanted) = &self.queue {
            queues.retain(|status| status.queue == *wanted);
        }
        Ok(Queues { queues })
    }
}

/// Counts tasks by tier and key. It is a ranking and has no pages, since each would count anew.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListClasses {
    /// Only this queue.
    pub queue: Option<String>,
    /// How many of the busiest classes.
    pub limit: u32,
}

/// The busiest classes.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Fairness {
    /// Busiest first.
    pub classes: Vec<ClassStatus>,
}

impl Request for ListClasses {
    type Reply = Fairness;

    async fn run(&self, engine: &Engine) -> Result<Fairness> {
        let classes = engine.status(self.queue.as_deref(), self.limit).await?;
        Ok(Fairness { classes })
    }
}

/// Runs the checks of [`Engine::doctor`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Doctor {}

/// What the checks found.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    /// In the order in which they ran.
    pub checks: Vec<Finding>,
}

/// What one check found.
// Unlike a `Check`, it owns its name, as one that comes from a server must.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// What was checked.
    pub check: String,
    /// How it stands.
    pub status: Health,
    /// What was found, and what to do about it.
    pub detail: String,
}

impl Request for Doctor {
    type Reply = Diagnosis;

    async fn run(&self, engine: &Engine) -> Result<Diagnosis> {
        let finding = |check: Check| Finding {
            check: check.check.into(),
            status: check.status,
            detail: check.detail,
        };
        let checks = engine.doctor().await?.into_iter().map(finding).collect();
        Ok(Diagnosis { checks })
    }
}
