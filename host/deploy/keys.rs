//! Changes key settings and pauses.

use std::collections::BTreeMap;
use std::time::Duration;

use super::bind::check_scope;
use super::{Deployment, limit_settings};
use crate::Result;
use crate::model::{
    EventKind, GivenKey, KeyChange, KeySettings, Layer, LimitSubject, Setting, Timestamp, names,
};

impl Deployment {
    pub async fn set_key(&self, change: &KeyChange) -> Result<KeySettings> {
        change.validate()?;
        let mut tx = self.store.begin_change().await?;
        let change = &change.under(tx.settings().await?.key_case);
        tx.set_key(change).await?;
        let reason = key_news(&change.key, &describe(&change.settings, change.lasting));
        tx.log_event(EventKind::KeyChanged, change.queue.as_deref(), &reason)
            .await?;
        let layers = tx
            .layers(change.queue.as_deref(), Some(&change.key))
            .await?;
        tx.commit().await?;
        let own = summarize(layers)
            .into_iter()
            .find(|settings| settings.queue == change.queue);
        Ok(own.unwrap_or_else(|| KeySettings {
            key: change.key.clone(),
            queue: change.queue.clone(),
            ..KeySettings::default()
        }))
    }

    pub async fn clear_key(&self, key: &str, queue: Option<&str>) -> Result<bool> {
        let key = GivenKey::new(key);
        names::check_settings_key(key.as_str())?;
        check_scope(queue)?;
        let mut tx = self.store.begin_change().await?;
        let key = tx.stored_key(&key).await?;
        let cleared = tx.clear_key(queue, &key, None).await?;
        if cleared {
            tx.log_event(EventKind::KeyChanged, queue, &key_news(&key, "cleared"))
                .await?;
            tx.commit().await?;
        }
        Ok(cleared)
    }

    pub async fn set_paused(&self, queue: &str, paused: bool) -> Result<()> {
        check_scope(Some(queue))?;
        let mut tx = self.store.begin_change().await?;
        if tx.set_paused(queue, paused).await? {
            let news = describe(&[Setting::Paused(paused)], None);
            limit_settings::log(&mut tx, &LimitSubject::new(Some(queue), None), &news).await?;
        }
        Ok(tx.commit().await?)
    }
}

/// The reason in a `key_changed` event.
pub(super) fn key_news(key: &str, news: &str) -> String {
    format!("key {key}: {news}")
}

/// A change as an event tells it, such as `rate=5/s for 2h`.
pub(super) fn describe(settings: &[Setting], lasting: Option<Duration>) -> String {
    let fields = KeySettings::of(settings).describe();
    match lasting {
        Some(lasting) => format!("{fields} for {}", humantime::format_duration(lasting)),
        None => fields,
    }
}

/// What `layers`, lowest first, come to for each queue and key that they name.
pub(crate) fn summarize(layers: Vec<Layer>) -> Vec<KeySettings> {
    let mut keys: BTreeMap<_, (KeySettings, BTreeMap<&str, Option<Timestamp>>)> = BTreeMap::new();
    for Layer {
        queue,
        key,
        setting,
        expires_at,
    } in layers
    {
        let (settings, expiries) = keys.entry((queue, key)).or_default();
        settings.lay(&setting);
        expiries.insert(setting.field(), expires_at);
    }
    keys.into_iter()
        .map(|((queue, key), (settings, expiries))| KeySettings {
            queue,
            key,
            expires_at: expiries.into_values().flatten().min(),
            ..settings
        })
        .collect()
}
