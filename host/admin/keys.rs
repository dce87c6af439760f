//! Keys' controls, and paused queues.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Paged, Request, last_of_full, page_size};
use crate::model::{GivenKey, Invalid, KeyChange, KeySettings, Payload, Rate, Setting};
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

/// Where `*` stands for every key, people expect it to stand for every queue too.
fn one_queue(queue: &Option<String>) -> Option<String> {
    queue.clone().filter(|name| name != "*")
}

/// Tells a field that is `null` from one that was left out.
fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// A duration as users write it, such as `"2h"`.
mod duration_text {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use crate::model::parse_duration;

    pub fn serialize<S: Serializer>(span: &Option<Duration>, out: S) -> Result<S::Ok, S::Error> {
        span.map(|span| humantime::format_duration(span).to_string())
            .serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Duration>, D::Error> {
        let text = Option::<String>::deserialize(field)?;
        let span = text.map(|text| parse_duration("for", &text));
        span.transpose().map_err(de::Error::custom)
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
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListKeys {
    /// Only what bears on this queue.
    pub queue: Option<String>,
    /// The `after` of the previous reply.
    pub after: Option<String>,
    /// The most keys to return. Default: 100.
    pub limit: Option<u32>,
}

/// A page of keys.
#[derive(Debug, Serialize, Deserialize)]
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
            Some(cursor) => read_cursor(cursor)?,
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

/// A JSON pair, because a queue's name may hold any separator.
fn cursor(last: &KeySettings) -> String {
    serde_json::json!([last.queue.as_deref().unwrap_or_default(), last.key]).to_string()
}

fn read_cursor(cursor: &str) -> Result<(String, String), Invalid> {
    let pair = serde_json::from_str::<(String, String)>(cursor).ok();
    pair.filter(|(queue, key)| !queue.contains('\0') && !key.contains('\0'))
        .ok_or_else(|| Invalid::expected("after", "the `after` of the previous page", cursor))
}

/// Stops the claims on a queue, or lets them go on. The reply repeats it.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
