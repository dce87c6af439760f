//! The controls in force on one queue, and how much room they leave each key.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::names::EVERY_KEY;
use super::{Bucket, KeySettings, Payload, Rate, Timestamp};

/// One field of a key's controls. Its JSON form is what `key_settings` stores.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Setting {
    Weight(u16),
    MaxRunning(Option<u32>),
    Rate(Option<Rate>),
    Paused(bool),
    Attributes(Payload),
}

impl Setting {
    pub fn field(&self) -> &'static str {
        match self {
            Self::Weight(_) => "weight",
            Self::MaxRunning(_) => "max_running",
            Self::Rate(_) => "rate",
            Self::Paused(_) => "paused",
            Self::Attributes(_) => "attributes",
        }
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

/// Every key's controls on one queue, with defaults and layers resolved.
#[derive(Debug, Default)]
pub(crate) struct Controls {
    defaults: KeySettings,
    keys: HashMap<String, KeySettings>,
    /// Whether any key has a cap, and whether any has a rate.
    pub capped: bool,
    pub rated: bool,
    paused: Vec<String>,
    /// When a layer runs out, and these controls with it.
    pub expires_at: Option<Timestamp>,
}

/// What the keys of one queue have used of their caps and rates.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    pub running: HashMap<String, u32>,
    pub buckets: HashMap<String, Bucket>,
}

impl Controls {
    /// Resolves live `layers`, oldest first. A key's own setting beats a default; then one for the
    /// queue beats one for every queue.
    pub fn resolve(mut layers: Vec<Layer>) -> Self {
        layers.sort_by_key(|layer| (layer.key != EVERY_KEY, layer.queue.is_some()));
        let mut controls = Self {
            expires_at: layers.iter().filter_map(|layer| layer.expires_at).min(),
            ..Self::default()
        };
        for Layer { key, setting, .. } in layers {
            if key == EVERY_KEY {
                controls.defaults.lay(&setting);
            } else {
                controls
                    .keys
                    .entry(key)
                    .or_insert_with(|| controls.defaults.clone())
                    .lay(&setting);
            }
        }
        let all = || controls.keys.values().chain([&controls.defaults]);
        (controls.capped, controls.rated) = (
            all().any(|key| key.max_running.is_some()),
            all().any(|key| key.rate.is_some()),
        );
        controls.paused = controls.keys_where(|key| key.paused == Some(true));
        controls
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

    /// The default weight, and the keys whose weight differs from it, in order.
    pub fn weights(&self) -> (Option<u16>, Vec<(String, u16)>) {
        let differing = self
            .keys
            .iter()
            .filter(|(_, key)| key.weight != self.defaults.weight);
        let mut weights: Vec<_> = differing
            .filter_map(|(name, key)| Some((name.clone(), key.weight?)))
            .collect();
        weights.sort_unstable();
        (self.defaults.weight, weights)
    }

    /// How many more of the key's tasks may start now.
    pub fn room(&self, key: &str, usage: &Usage, now: Timestamp) -> u32 {
        let settings = self.of(key);
        if settings.paused == Some(true) {
            return 0;
        }
        let under_cap = settings
            .max_running
            .map(|cap| cap.saturating_sub(usage.running.get(key).copied().unwrap_or(0)));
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
        let busy = usage.running.keys().chain(usage.buckets.keys());
        busy.filter(|key| self.room(key, usage, now) == 0)
            .chain(&self.paused)
            .cloned()
            .collect()
    }

    /// While `*` is paused, the keys that are resumed by name.
    pub fn exempt_from_pause(&self) -> Option<Vec<String>> {
        (self.defaults.paused == Some(true))
            .then(|| self.keys_where(|key| key.paused == Some(false)))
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
        if self.capped {
            *usage.running.entry(key.to_owned()).or_default() += 1;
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

    fn keys_where(&self, test: impl Fn(&KeySettings) -> bool) -> Vec<String> {
        self.keys
            .iter()
            .filter(|(_, key)| test(key))
            .map(|(name, _)| name.clone())
            .collect()
    }
}
