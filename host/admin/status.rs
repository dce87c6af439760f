//! Who is waiting, what has happened, and whether all is well.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Paged, Request, page_size};
use crate::model::{Check, ClassStatus, Event, Health, QueueStatus};
use crate::{Engine, Result};

/// Counts the live tasks of each queue.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListQueues {
    /// Only this queue.
    pub queue: Option<String>,
}

/// The queues that have live tasks or are paused.
#[derive(Debug, Serialize, Deserialize)]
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

/// Reads the event log.
#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListEvents {
    /// The `cursor` of the previous reply. Default: 0, the oldest event that is kept.
    pub after: Option<i64>,
    /// The most events to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// A page of the event log.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Events {
    /// Oldest first.
    pub events: Vec<Event>,
    /// Pass this as `after` to go on without missing any.
    pub cursor: i64,
}

impl Request for ListEvents {
    type Reply = Events;

    async fn run(&self, engine: &Engine) -> Result<Events> {
        let after = self.after.unwrap_or(0);
        let events = engine.events(after, page_size(self.limit)?).await?;
        let cursor = events.last().map_or(after, |event| event.cursor);
        Ok(Events { events, cursor })
    }
}

impl Paged for ListEvents {
    fn next_page(self, reply: &Events) -> Option<Self> {
        (!reply.events.is_empty()).then_some(Self {
            after: Some(reply.cursor),
            ..self
        })
    }
}

/// Runs the checks of [`Engine::doctor`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Doctor {}

/// What the checks found.
#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    /// In the order in which they ran.
    pub checks: Vec<Finding>,
}

/// A [`Check`] that owns its name, as one that comes from a server must.
#[derive(Debug, Serialize, Deserialize)]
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
