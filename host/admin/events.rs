//! What has happened.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::wire::known;
use super::{Order, Paged, Request, page_size};
use crate::model::{Event, EventFilter, EventKind, Role};
use crate::{Engine, Result};

/// Reads the events that meet every filter that is given.
#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListEvents {
    /// Only events of this kind.
    #[serde(default, deserialize_with = "known")]
    pub kind: Option<EventKind>,
    /// Only events about this queue.
    pub queue: Option<String>,
    /// Only events about this task.
    pub task: Option<i64>,
    /// Only events that a request with this role caused.
    pub role: Option<Role>,
    /// Default: `oldest`.
    #[param(inline)]
    pub order: Option<Order>,
    /// The `cursor` of the previous reply. Default: the start of the order.
    pub after: Option<i64>,
    /// The most events to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// A page of the event log.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Events {
    /// In the order that was asked for.
    pub events: Vec<Event>,
    /// Pass this as `after` to go on without missing any.
    pub cursor: i64,
}

impl Request for ListEvents {
    type Reply = Events;

    async fn run(&self, engine: &Engine) -> Result<Events> {
        let filter = EventFilter {
            kind: self.kind,
            queue: self.queue.clone(),
            task_id: self.task,
            role: self.role,
            newest_first: self.order == Some(Order::Newest),
        };
        let size = page_size(self.limit)?;
        let (events, cursor) = engine.find_events(&filter, self.after, size).await?;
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
