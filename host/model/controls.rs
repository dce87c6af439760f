//! The controls in force on one queue, and how much room they leave each key.

use std::collections::HashMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::names::EVERY_KEY;
use super::{Bucket, KeySettings, Payload, Rate, Timestamp};

/// One field of a key's controls, or of a limit. `key_settings` and `limit_settings` store its JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Setting {
    Weight(u16),
    MaxRunning(Option<u32>),
    FlowMaxRunning(Option<u32>),
    Rate(Option<Rate>),
    Paused(bool),
    Attributes(Payload),
}

impl Setting {
    pub fn field(&self) -> &'static str {
        match self {
            Self::Weight(_) => "weight",
            Self::MaxRunning(_) => "max_running",
            Self::FlowMaxRunning(_) => "flow_max_running",
            Self::Rate(_) => "rate",
            Self::Paused(_) => "paused",
            Self::Attributes(_) => "attributes",
        }
    }

    /// Takes the place of the one of `settings` that is for the same field.
    pub fn replace_in(self, settings: &mut Vec<Self>) {
        settings.retain(|earlier| earlier.field() != self.field());
        settings.push(self);
    }
}

/// A setting as stored. Among those for one queue, key and field, a later one covers an earlier.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Layer {
    pub queue: Option<String>,
    pub key: String,
    pub setting: Setting,
    pub expires_at: Option<Timestamp>,
}

/// The controls on one queue, with defaults and layers resolved, of the keys whose layers were given.
#[derive(Debug, Clone, Default)]
pub(crate) struct Controls {
    defaults: KeySettings,
    keys: HashMap<String, KeySettings>,
}

/// What the keys of one queue have used of their caps and rates.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    pub running: HashMap<String, u32>,
    pub buckets: HashMap<String, Bucket>,
}

impl Usage {
    pub fn add(&mut self, key: &str, running: u32, bucket: Option<Bucket>) {
        self.running
            .extend((running > 0).then(|| (key.to_owned(), running)));
        self.buckets
            .extend(bucket.map(|bucket| (key.to_owned(), bucket)));
    }

    pub fn running(&self, key: &str) -> u32 {
        self.running.get(key).copied().unwrap_or(0)
    }
}

impl Controls {
    /// Resolves live `layers`, oldest first. A key's own setting beats a default; then one for the
    /// queue beats one for every queue.
    pub fn resolve(layers: Vec<Layer>) -> Self {
        let mut controls = Self::default();
        controls.add(layers);
        controls
    }

    /// Adds all the layers of some more keys. Those of `*` must come first, or with them.
    pub fn add(&mut self, mut layers: Vec<Layer>) {
        layers.sort_by_key(|layer| (layer.key != EVERY_KEY, layer.queue.is_some()));
        for Layer { key, setting, .. } in layers {
            if key == EVERY_KEY {
                self.defaults.lay(&setting);
            } else {
                self.keys
                    .entry(key)
                    .or_insert_with(|| self.defaults.clone())
                    .lay(&setting);
            }
        }
    }

    pub fn of(&self, key: &str) -> &KeySettings {
        self.keys.get(key).unwrap_or(&self.defaults)
    }

    /// The key's attributes as policies receive them.
    pub fn attributes(&self, key: &str) -> String {
        self.of(key)
            .attributes
            .as_ref()
            .map_or("", Payload::as_json)
            .to_owned()
    }

    /// How many more of the key's tasks may start now.
    pub fn room(&self, key: &str, usage: &Usage, now: Timestamp) -> u32 {
        let settings = self.of(key);
        if settings.paused == Some(true) {
            return 0;
        }
        let under_cap = settings
            .max_running
            .map(|cap| cap.saturating_sub(usage.running(key)));
        let under_rate = self
            .bucket(key, usage, now)
            .map(|(bucket, rate)| bucket.tokens(rate));
        under_cap
            .into_iter()
            .chain(under_rate)
            .min()
            .unwrap_or(u32::MAX)
    }

    /// The key's bucket at `now`, if it has a rate.
    pub fn bucket(&self, key: &str, usage: &Usage, now: Timestamp) -> Option<(Bucket, Rate)> {
        let rate = self.of(key).rate?;
        Some((
            Bucket::refilled(usage.buckets.get(key).copied(), rate, now),
            rate,
        ))
    }

    /// The keys that have no room, leaving aside those that only a pause of `*` holds.
    pub fn held(&self, usage: &Usage, now: Timestamp) -> Vec<String> {
        let known = usage
            .running
            .keys()
            .chain(usage.buckets.keys())
            .chain(self.keys.keys());
        known
            .filter(|key| self.room(key, usage, now) == 0)
            .cloned()
            .collect()
    }

    /// When a key that has no room gets some, if time alone will give it.
    pub fn room_at(&self, key: &str, usage: &Usage, now: Timestamp) -> Option<Timestamp> {
        let KeySettings {
            paused,
            max_running,
            ..
        } = self.of(key);
        if *paused == Some(true) || max_running.is_some_and(|cap| usage.running(key) >= cap) {
            return None;
        }
        // The token's time is rounded down, so it may not have come yet.
        let soonest = now + TimeDelta::microseconds(1);
        self.bucket(key, usage, now)
            .map(|(bucket, rate)| bucket.next_token_at(rate).max(soonest))
    }

    /// When the first key that has used up its rate gets a token.
    pub fn next_token_at(&self, usage: &Usage, now: Timestamp) -> Option<Timestamp> {
        let buckets = usage
            .buckets
            .keys()
            .filter_map(|key| self.bucket(key, usage, now));
        buckets
            .filter(|(bucket, rate)| bucket.tokens(*rate) == 0)
            .map(|(bucket, rate)| bucket.next_token_at(rate))
            .min()
    }

    /// Counts one start against the key's cap and rate.
    pub fn spend(&self, key: &str, usage: &mut Usage, now: Timestamp) {
        match usage.running.get_mut(key) {
            Some(running) => *running += 1,
            None => usage.add(key, 1, None),
        }
        if let Some((bucket, _)) = self.bucket(key, usage, now) {
            usage.buckets.insert(
                key.to_owned(),
                Bucket {
                    spent: bucket.spent + 1.0,
                    ..bucket
                },
            );
        }
    }
}
