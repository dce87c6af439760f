//! Keys' controls, and paused queues.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::wire::{duration_text, given, one_queue, pair_cursor, read_pair_cursor};
use super::{Paged, Request, last_of_full, page_size};
use crate::model::{GivenKey, KeyChange, KeySettings, Payload, Rate, Setting};
use crate::{Engine, Result};

/// Changes a key's controls. Those that are left out keep their values.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SetKey {
    /// The fairness key, or `*` for every key's defaults.
    pub key: String,
    /// This queue alone. Default, or `*`: each queue separately.
    pub queue: Option<String>,
    /// Overrides the weight of the key's tasks.
    pub weight: Option<u16>,
    /// The most tasks leased at once. `null` lifts the cap.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub max_running: Option<Option<u32>>,
    /// The most tasks of any one of the key's flows leased at once. `null` lifts the cap.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub flow_max_running: Option<Option<u32>>,
    /// The most starts per period. `null` lifts the rate.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub rate: Option<Option<Rate>>,
    /// Holds the key's tasks back, or lets them go again.
    pub paused: Option<bool>,
    /// JSON that policies receive with the key.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Payload>,
    /// The earlier values return after this long.
    #[serde(rename = "for", with = "duration_text")]
    pub lasting: Option<Duration>,
}

impl SetKey {
    pub(super) fn change(&self) -> KeyChange {
        let settings = [
            self.weight.map(Setting::Weight),
            self.max_running.map(Setting::MaxRunning),
            self.flow_max_running.map(Setting::FlowMaxRunning),
            self.rate.map(Setting::Rate),
            self.paused.map(Setting::Paused),
            self.attributes.clone().map(Setting::Attributes),
        ];
        KeyChange {
            queue: one_queue(&self.queue),
            settings: settings.into_iter().flatten().collect(),
            lasting: self.lasting,
            ..KeyChange::new(&self.key)
        }
    }
}

impl Request for SetKey {
    type Reply = KeySettings;

    async fn run(&self, engine: &Engine) -> Result<KeySettings> {
        engine.set_key(&self.change()).await
    }
}

/// Removes what is set for a key.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClearKey {
    /// The fairness key, or `*` for every key's defaults.
    pub key: String,
    /// What was set for this queue. Default, or `*`: what was set for every queue.
    pub queue: Option<String>,
}

/// What [`ClearKey`] did.
#[derive(Debug, Serialize, Deserialize)]
pub struct ClearedKey {
    /// The key, as it is stored.
    pub key: String,
    /// The queue that was named.
    pub queue: Option<String>,
    /// Whether anything was set there.
    pub cleared: bool,
}

impl Request for ClearKey {
    type Reply = ClearedKey;

    async fn run(&self, engine: &Engine) -> Result<ClearedKey> {
        let queue = one_queue(&self.queue);
        Ok(ClearedKey {
            key: GivenKey::new(&self.key).under(engine.settings().await?.key_case),
            cleared: engine.clear_key(&self.key, queue.as_deref()).await?,
            queue,
        })
    }
}

/// Lists the keys that have controls.
#[derive(Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListKeys {
    /// Only what bears on this queue.
    pub queue: Option<String>,
    /// The `after` of the previous reply.
    pub after: Option<String>,
    /// The most keys to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// A page of keys.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct KeyPage {
    /// By queue and key, starting with those that are set for every queue.
    pub keys: Vec<KeySettings>,
    /// Where the next page starts; none after the last.
    pub after: Option<String>,
}

impl Request for ListKeys {
    type Reply = KeyPage;

    async fn run(&self, engine: &Engine) -> Result<KeyPage> {
        let limit = page_size(self.limit)?;
        let (queue, key) = match &self.after {
            Some(cursor) => read_pair_cursor(cursor)?,
            None => Default::default(),
        };
        let keys = engine
            .key_page(self.queue.as_deref(), (&queue, &key), limit)
            .await?;
        let after = last_of_full(&keys, limit).map(cursor);
        Ok(KeyPage { keys, after })
    }
}

impl Paged for ListKeys {
    fn next_page(self, reply: &KeyPage) -> Option<Self> {
        let after = Some(reply.after.clone()?);
        Some(Self { after, ..self })
    }
}

fn cursor(last: &KeySettings) -> String {
    pair_cursor((last.queue.as_deref().unwrap_or_default(), &last.key))
}

/// Stops the claims on a queue, or lets them go on. The reply repeats it.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PauseQueue {
    /// The queue.
    pub queue: String,
    /// Whether its claims stop.
    pub paused: bool,
}

impl Request for PauseQueue {
    type Reply = Self;

    async fn run(&self, engine: &Engine) -> Result<Self> {
        match self.paused {
            true => engine.pause_queue(&self.queue).await?,
            false => engine.resume_queue(&self.queue).await?,
        }
        Ok(self.clone())
    }
}

/// Lets a key's or a type's tasks start on one queue. Unlike `paused: false`, it leaves no exception to
/// a later pause on every queue.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Resume {
    Key { queue: String, name: String },
    Type { queue: String, name: String },
}

impl Request for Resume {
    type Reply = ();

    async fn run(&self, engine: &Engine) -> Result<()> {
        match self {
            Self::Key { queue, name } => engine.deployment().resume_key(queue, name).await,
            Self::Type { queue, name } => engine.deployment().resume_type(queue, name).await,
        }
    }
}
