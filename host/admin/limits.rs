//! Limits on queues and task types, over all keys together.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::wire::{duration_text, given, one_queue, pair_cursor, read_pair_cursor};
use super::{Paged, Request, last_of_full, page_size};
use crate::model::{LimitChange, LimitSettings, LimitSubject, Rate, Setting};
use crate::{Engine, Result};

/// Changes the limits of a queue or of a task type. Those that are left out keep their values.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SetLimit {
    /// This queue alone. Default, or `*`: each queue separately.
    pub queue: Option<String>,
    /// The task type. Default: the queue as a whole.
    #[serde(rename = "type")]
    pub task_type: Option<String>,
    /// The most tasks leased at once. `null` lifts the cap.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub max_running: Option<Option<u32>>,
    /// The most starts per period. `null` lifts the rate.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub rate: Option<Option<Rate>>,
    /// Holds the tasks back, or lets them go again.
    pub paused: Option<bool>,
    /// The earlier values return after this long.
    #[serde(rename = "for", with = "duration_text")]
    pub lasting: Option<Duration>,
}

impl SetLimit {
    pub(super) fn change(&self) -> LimitChange {
        let settings = [
            self.max_running.map(Setting::MaxRunning),
            self.rate.map(Setting::Rate),
            self.paused.map(Setting::Paused),
        ];
        LimitChange {
            subject: LimitSubject {
                queue: one_queue(&self.queue),
                task_type: self.task_type.clone(),
            },
            settings: settings.into_iter().flatten().collect(),
            lasting: self.lasting,
        }
    }
}

impl Request for SetLimit {
    type Reply = LimitSettings;

    async fn run(&self, engine: &Engine) -> Result<LimitSettings> {
        engine.set_limit(&self.change()).await
    }
}

/// Removes the limits of a queue or of a task type. A paused queue stays paused.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClearLimit {
    /// What was set for this queue. Default, or `*`: what was set for each queue.
    pub queue: Option<String>,
    /// The task type. Default: the queue as a whole.
    #[serde(rename = "type")]
    pub task_type: Option<String>,
}

/// What [`ClearLimit`] did.
#[derive(Debug, Serialize, Deserialize)]
pub struct ClearedLimit {
    /// The queue that was named.
    pub queue: Option<String>,
    /// The type that was named.
    #[serde(rename = "type")]
    pub task_type: Option<String>,
    /// Whether anything was set there.
    pub cleared: bool,
}

impl Request for ClearLimit {
    type Reply = ClearedLimit;

    async fn run(&self, engine: &Engine) -> Result<ClearedLimit> {
        let (queue, task_type) = (one_queue(&self.queue), self.task_type.clone());
        let cleared = match &task_type {
            Some(task_type) => {
                engine
                    .clear_type_limits(task_type, queue.as_deref())
                    .await?
            }
            None => engine.clear_queue_limits(queue.as_deref()).await?,
        };
        Ok(ClearedLimit {
            queue,
            task_type,
            cleared,
        })
    }
}

/// Lists the queues and task types that have limits or are paused.
#[derive(Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListLimits {
    /// Only what bears on this queue.
    pub queue: Option<String>,
    /// The `after` of the previous reply.
    pub after: Option<String>,
    /// The most items to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// A page of limits.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct LimitPage {
    /// By queue and type, starting with those that are set for each queue.
    pub limits: Vec<LimitSettings>,
    /// Where the next page starts; none after the last.
    pub after: Option<String>,
}

impl Request for ListLimits {
    type Reply = LimitPage;

    async fn run(&self, engine: &Engine) -> Result<LimitPage> {
        let size = page_size(self.limit)?;
        let after = self.after.as_deref().map(read_pair_cursor).transpose()?;
        // There are as few of these as an application has queues and types.
        let mut limits = engine.limit_settings(self.queue.as_deref()).await?;
        if let Some((queue, task_type)) = &after {
            limits.retain(|limit| place(limit) > (queue, task_type));
        }
        limits.truncate(size as usize);
        let after = last_of_full(&limits, size).map(place).map(pair_cursor);
        Ok(LimitPage { limits, after })
    }
}

impl Paged for ListLimits {
    fn next_page(self, reply: &LimitPage) -> Option<Self> {
        let after = Some(reply.after.clone()?);
        Some(Self { after, ..self })
    }
}

fn place(limit: &LimitSettings) -> (&str, &str) {
    (
        limit.queue.as_deref().unwrap_or_default(),
        limit.task_type.as_deref().unwrap_or_default(),
    )
}
